"""The largest inputs that are read. Each is listed in docs/files.md."""

MAX_ROW_BYTES = 256 << 20
MAX_COLUMNS = 100_000
MAX_CLASSES = 50_000
MAX_NESTING = 32
MAX_SHEET_CELLS = 100_000_000
MAX_WORKBOOK_BYTES = 4 << 30
MAX_FEED_BYTES = 32 << 20
FEED_SECONDS = 30
