"""Runs DataHub's own Python package for the integration tests.

validate                 check the OpenAPI entities on standard input
ingest URL ROUTE FILE... write metadata files through restli or openapi
edit URL DATASET DOC     read and change a dataset and a document

Each prints its result as JSON.
"""

import json
import sys
from pathlib import Path
from typing import Any

from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.emitter.mcp_builder import mcps_from_mce
from datahub.emitter.rest_emitter import EmitMode
from datahub.emitter.serialization_helper import post_json_transform, pre_json_transform
from datahub.ingestion.graph.client import DataHubGraph
from datahub.ingestion.graph.config import DatahubClientConfig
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
    commands: dict[str, Any] = {"validate": validate, "ingest": ingest, "edit": edit}
    json.dump(commands[sys.argv[1]](*sys.argv[2:]), sys.stdout)
