"""Changes a dataset's schema in one write, with DataHub's own Python client.

alter.py URL DATASET retype|drop COLUMN...
"""

import sys

from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.graph.client import DataHubGraph
from datahub.ingestion.graph.config import DatahubClientConfig
from datahub.metadata import schema_classes as models


def alter(url: str, dataset: str, action: str, *columns: str) -> None:
    graph = DataHubGraph(DatahubClientConfig(server=url))
    schema = graph.get_aspect(dataset, models.SchemaMetadataClass)
    assert schema
    if action == "drop":
        schema.fields = [f for f in schema.fields if f.fieldPath not in columns]
    for field in schema.fields:
        if field.fieldPath in columns:
            string = models.StringTypeClass()  # type: ignore[no-untyped-call, unused-ignore]
            field.type = models.SchemaFieldDataTypeClass(string)
            field.nativeDataType = "text"
    graph.emit(MetadataChangeProposalWrapper(entityUrn=dataset, aspect=schema))


if __name__ == "__main__":
    alter(*sys.argv[1:])
