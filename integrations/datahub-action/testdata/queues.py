"""Plays DataHub's part on Kafka and on pgQueue.

queues.py schema                 prints the Avro schema of an event
queues.py send ADDRESS           sends the events on standard input, one a line in Avro's JSON
queues.py acknowledged ADDRESS   prints how many events the Action has acknowledged

ADDRESS is a broker's host and port, or a PostgreSQL URL.
"""

import io
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import datahub
import fastavro
import psycopg2  # type: ignore[import-untyped]
from confluent_kafka import Consumer, Producer, TopicPartition
from datahub.pgqueue.repository import PgQueueRepository

SCHEMA = (Path(datahub.__file__).parent / "metadata/schemas/MetadataChangeLog.avsc").read_text()
SCHEMA_ID = 18
GROUP = "counterfoil"
VERSIONED = "MetadataChangeLog_Versioned_v1"
TIMESERIES = "MetadataChangeLog_Timeseries_v1"


def frames() -> Iterator[tuple[str, str, bytes]]:
    """Yields each event's topic, key and frame."""
    schema = fastavro.parse_schema(json.loads(SCHEMA))
    for event in fastavro.json_reader(sys.stdin, schema):
        assert isinstance(event, dict)
        frame = io.BytesIO()
        frame.write(b"\0" + SCHEMA_ID.to_bytes(4, "big"))
        fastavro.schemaless_writer(frame, schema, event)
        topic = TIMESERIES if event["aspectName"] == "assertionRunEvent" else VERSIONED
        yield topic, event["entityUrn"], frame.getvalue()


def send_to_kafka(broker: str) -> None:
    producer = Producer({"bootstrap.servers": broker, "compression.type": "snappy"})
    for topic, key, frame in frames():
        producer.produce(topic, frame, key)
    if producer.flush(90):
        sys.exit("the broker did not take the events")


def send_to_pgqueue(url: str) -> None:
    connection = psycopg2.connect(url)
    with connection, connection.cursor() as cursor:
        cursor.execute(Path(__file__).with_name("pgqueue.sql").read_text())
    queue = PgQueueRepository("queue", "metadata_queue")
    for topic, key, frame in frames():
        queue.enqueue(
            connection,
            topic_name=topic,
            routing_key=key,
            partition_count=1,
            retention_max_age_seconds=0,
            max_rows_per_topic=0,
            max_total_payload_bytes=0,
            priority=5,
            payload=frame,
            content_type=None,
            headers=(),
        )
    connection.commit()


def acknowledged_on_kafka(broker: str) -> int:
    consumer = Consumer({"bootstrap.servers": broker, "group.id": GROUP})
    partitions = [TopicPartition(topic, 0) for topic in (VERSIONED, TIMESERIES)]
    offsets = [max(p.offset, 0) for p in consumer.committed(partitions, timeout=30)]
    consumer.close()
    return sum(offsets)


def acknowledged_on_pgqueue(url: str) -> int:
    with psycopg2.connect(url).cursor() as cursor:
        cursor.execute("SELECT sum(offset_value) FROM queue.metadata_queue_consumer_offset")
        return int(cursor.fetchone()[0] or 0)


def main() -> None:
    match sys.argv[1:]:
        case ["schema"]:
            print(SCHEMA)
        case ["send", address]:
            (send_to_pgqueue if "://" in address else send_to_kafka)(address)
        case ["acknowledged", address]:
            print((acknowledged_on_pgqueue if "://" in address else acknowledged_on_kafka)(address))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
