"""Parses T-SQL with ScriptDom, whose library is the first argument.

Reads a JSON list of texts. Writes a list that gives for each its statements' kinds, or its first error as a string.
"""

import importlib
import json
import sys

import pythonnet


def main() -> None:
    pythonnet.load("coreclr")
    importlib.import_module("clr").AddReference(sys.argv[1])
    reader = importlib.import_module("System.IO").StringReader
    parser = importlib.import_module("Microsoft.SqlServer.TransactSql.ScriptDom").TSql150Parser(True)

    def parse(sql: str) -> list[str] | str:
        script, errors = parser.Parse(reader(sql), None)
        if errors.Count > 0:
            return f"line {errors[0].Line}, column {errors[0].Column}: {errors[0].Message}"
        return [statement.GetType().Name for batch in script.Batches for statement in batch.Statements]

    json.dump([parse(sql) for sql in json.load(sys.stdin.buffer)], sys.stdout)


if __name__ == "__main__":
    main()
