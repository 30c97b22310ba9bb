"""Writes sheets of cells as .xlsx, .xls or .ods."""

import zipfile
from datetime import date
from xml.sax.saxutils import escape

_ODF = "urn:oasis:names:tc:opendocument:xmlns"


def _xlsx(path, sheets):
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            if name == "Hidden":
                sheet.hide()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)


def _xls(path, sheets):
    import xlwt

    book, dated = xlwt.Workbook(), xlwt.easyxf(num_format_str="dd/mm/yy")
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for number, row in enumerate(rows):
            for column, cell in enumerate(row):
                sheet.write(number, column, cell, *[dated] * isinstance(cell, date))
    book.save(path)


def _ods_cell(cell):
    if isinstance(cell, str):
        content = f'office:value-type="string"><text:p>{escape(cell)}</text:p>'
    elif isinstance(cell, date):
        content = f'office:value-type="date" office:date-value="{cell.isoformat()}">'
    else:
        content = ">" if cell is None else f'office:value-type="float" office:value="{cell}">'
    return f"<table:table-cell {content}</table:table-cell>"


def _ods(path, sheets):
    spaces = " ".join(f'xmlns:{name}="{_ODF}:{name}:1.0"' for name in ("office", "table", "text"))
    text = f"<office:document-content {spaces}><office:body><office:spreadsheet>"
    for name, rows in sheets.items():
        cells = ("".join(map(_ods_cell, row)) for row in rows)
        lines = "".join(f"<table:table-row>{row}</table:table-row>" for row in cells)
        text += f'<table:table table:name="{name}">{lines}</table:table>'
    text += "</office:spreadsheet></office:body></office:document-content>"
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", text)


def workbook(path, **sheets):
    """In .xlsx, a sheet called `Hidden` is so."""
    {".xlsx": _xlsx, ".xls": _xls, ".ods": _ods}[path.suffix](path, sheets)
    return path
