"""The file formats of tables. To add one, write its module and list it in `FORMATS`."""

from typing import Protocol

from nearkin.io.formats import arff, delimited, excel, json_rows, libsvm, parquet
from nearkin.io.input import Input
from nearkin.io.table import Table


class Format(Protocol):
    """The two functions of a format's module."""

    def recognizes(self, file: Input) -> bool: ...

    def read(self, file: Input) -> Table: ...


# A file has the first format that recognizes it. Binary formats come before any that decodes text.
FORMATS: list[Format] = [parquet, excel, json_rows, arff, libsvm, delimited]
