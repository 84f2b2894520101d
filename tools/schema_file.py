"""Writes the schema that Snakemake's workflow catalog shows. `tools/generate` runs this."""

from fedrepro.config.schema import schema
from fedrepro.files import write_json
from fedrepro.paths import ROOT

if __name__ == "__main__":
    write_json(ROOT / "workflow/schemas/config.schema.json", schema())
