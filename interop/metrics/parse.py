"""Reads a scrape from stdin with Prometheus's own parser, and prints each family's type and samples as JSON."""

import json
import sys

from prometheus_client.parser import text_string_to_metric_families

families = {
    family.name: {
        "type": family.type,
        "samples": [
            [sample.name, sample.labels, sample.value] for sample in family.samples
        ],
    }
    for family in text_string_to_metric_families(sys.stdin.read())
}
json.dump(families, sys.stdout)
