"""Runs DataHub's own Python package for the integration tests.

validate                 check the OpenAPI entities on standard input
lineage                  list the fields that the registry counts as lineage
embed URL DOC...         list the documents that the embedding job would embed
ingest URL ROUTE FILE... write metadata files through restli or openapi
edit URL DATASET DOC     read and change a dataset and a document

Each prints its result as JSON.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.emitter.mcp_builder import mcps_from_mce
from datahub.emitter.rest_emitter import EmitMode
from datahub.emitter.serialization_helper import post_json_transform, pre_json_transform
from datahub.ingestion.api.common import PipelineContext
from datahub.ingestion.graph.client import DataHubGraph
from datahub.ingestion.graph.config import DatahubClientConfig
from datahub.ingestion.source.datahub_documents.datahub_documents_config import (
    DataHubDocumentsSourceConfig,
)
from datahub.ingestion.source.datahub_documents.datahub_documents_source import (
    DataHubDocumentsSource,
)
from datahub.ingestion.source.file import read_metadata_file
from datahub.metadata import schema_classes as models
from datahub.metadata.urns import Urn
from datahub.specific.dataset import DatasetPatchBuilder


def survives(written: Any, kept: Any) -> bool:
    """Reports whether kept holds all of written. It may add defaults."""
    if isinstance(written, dict) and isinstance(kept, dict):
        return all(k in kept and survives(v, kept[k]) for k, v in written.items())
    if isinstance(written, list) and isinstance(kept, list):
        return len(written) == len(kept) and all(map(survives, written, kept))
    return bool(written == kept)


def verdict(urn: str, name: str, value: dict[str, Any]) -> str:
    key = models.KEY_ASPECTS[Urn.from_string(urn).entity_type]
    if name not in key.ASPECT_INFO["entityAspects"]:
        return "not an aspect of this entity"
    try:
        aspect = models.ASPECT_NAME_MAP[name].from_obj(post_json_transform(value))
    except Exception:  # noqa: BLE001 - Avro raises many kinds
        return "invalid"
    if not aspect.validate():
        return "invalid"
    kept = pre_json_transform(aspect.to_obj())
    return "valid" if survives(value, kept) else "loses fields"


def validate() -> list[str]:
    return [
        f"{name} {verdict(entity['urn'], name, aspect['value'])}"
        for entity in json.load(sys.stdin.buffer)
        for name, aspect in entity.items()
        if name != "urn"
    ]


def relationships(schema: Any, path: list[str]) -> Iterator[tuple[list[str], Any]]:
    """Yields the path and the annotation of each field that is an edge."""
    if isinstance(schema, list):
        for member in schema:
            yield from relationships(member, path)
    if not isinstance(schema, dict):
        return
    yield from relationships(schema.get("items"), path)
    for field in schema.get("fields", []):
        here = [*path, field["name"]]
        marked = field.get("Relationship", {})
        for below, edge in ({"": marked} if "name" in marked else marked).items():
            yield here + [part for part in below.split("/") if part.strip("*")], edge
        yield from relationships(field["type"], here)


def schema_file(aspect: str) -> Path:
    name = models.ASPECT_NAME_MAP[aspect].RECORD_SCHEMA.name
    return Path(models.__file__).parent / "schemas" / f"{name}.avsc"


def lineage() -> list[str]:
    rows = []
    for entity, key in models.KEY_ASPECTS.items():
        for name in key.ASPECT_INFO["entityAspects"]:
            if name not in models.ASPECT_NAME_MAP:
                continue
            schema = json.loads(schema_file(name).read_text())
            for path, edge in relationships(schema, []):
                role = "upstream" if edge.get("isUpstream", True) else "downstream"
                if edge.get("isLineage"):
                    rows.append(
                        f"{entity} {name} {'.'.join(path)} {edge['name']} {role}"
                    )
    return sorted(rows)


def embed(url: str, *documents: str) -> list[str]:
    """Gives the job an event for each document, and stops it short of the model."""
    graph = connect(url)
    config = DataHubDocumentsSourceConfig.model_validate(
        {"stateful_ingestion": {"enabled": False}, "locking": {"enabled": False}}
    )
    job = DataHubDocumentsSource(PipelineContext("test", graph=graph), config)
    with mock.patch.object(job, "_process_single_document") as process:
        process.side_effect = lambda _: iter([])
        for urn in documents:
            info = graph.get_aspect(urn, models.DocumentInfoClass)
            assert info
            aspect = {"value": json.dumps(info.to_obj())}
            event = {"entityUrn": urn, "aspectName": "documentInfo", "aspect": aspect}
            list(job._process_single_event(event))
    return [call.args[0]["urn"] for call in process.call_args_list]


def connect(url: str, route: str = "restli") -> DataHubGraph:
    config = DatahubClientConfig(
        server=url, token="secret", openapi_ingestion=route == "openapi"
    )
    graph = DataHubGraph(config)
    graph.test_connection()
    return graph


def ingest(url: str, route: str, *files: str) -> list[str]:
    graph = connect(url, route)
    written: set[str] = set()
    for file in files:
        for row in read_metadata_file(Path(file)):
            is_snapshot = isinstance(row, models.MetadataChangeEventClass)
            proposals: list[Any] = list(mcps_from_mce(row)) if is_snapshot else [row]  # type: ignore[arg-type]
            graph.emit_mcps(proposals, emit_mode=EmitMode.SYNC_PRIMARY)
            written.update(proposal.entityUrn for proposal in proposals)
    return sorted(written)


def edit(url: str, dataset: str, document: str) -> list[str]:
    graph = connect(url)
    schema = graph.get_aspect(dataset, models.SchemaMetadataClass)
    info = graph.get_aspect(document, models.DocumentInfoClass)
    assert schema and info and graph.exists(dataset)
    assert not graph.exists(dataset.replace("PROD", "DEV"))

    schema.fields[0].nativeDataType = "uuid"
    string = models.StringTypeClass()  # type: ignore[no-untyped-call, unused-ignore]
    schema.fields[0].type = models.SchemaFieldDataTypeClass(string)
    graph.emit(MetadataChangeProposalWrapper(entityUrn=dataset, aspect=schema))
    info.customProperties["ticket"] = "RISK-7"
    graph.emit(MetadataChangeProposalWrapper(entityUrn=document, aspect=info))
    patch = (
        DatasetPatchBuilder(dataset)
        .add_tag(models.TagAssociationClass("urn:li:tag:Audited"))
        .add_tag(models.TagAssociationClass("urn:li:tag:Draft"))
        .remove_tag("urn:li:tag:Draft")
        .add_custom_property("a/b", "é")
    )
    for proposal in patch.build():
        graph.emit(proposal)

    types = graph.get_entities("document", [document], ["subTypes"])[document]
    subtypes = types["subTypes"][0]
    assert isinstance(subtypes, models.SubTypesClass)
    return [*subtypes.typeNames, *(a.asset for a in info.relatedAssets or [])]


if __name__ == "__main__":
    commands: dict[str, Any] = {
        run.__name__: run for run in (validate, lineage, embed, ingest, edit)
    }
    json.dump(commands[sys.argv[1]](*sys.argv[2:]), sys.stdout)
