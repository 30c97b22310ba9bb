"""Debezium's PostgreSQL connector without Kafka Connect, for the tutorial and the tests.

    python deploy/capture.py CONNECTOR.properties...

It needs Java 25, and Maven 3.10 to fetch the jars once. It keeps its place in FILE.offsets.
"""

import os
import sys
from pathlib import Path

from broker import JARS, JAVA, fetch_jars, missing_tools

SOURCES = Path(__file__).with_name("debezium")


def main() -> None:
    if len(sys.argv) < 2 or missing_tools():
        sys.exit(__doc__)
    fetch_jars(SOURCES / "pom.xml", jars := JARS.with_name("debezium"))
    os.execvp("java", [*JAVA, "-cp", jars / "*", SOURCES / "Capture.java", *sys.argv[1:]])


if __name__ == "__main__":
    main()
