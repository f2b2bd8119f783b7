"""The largest inputs that are accepted, each far above real use."""

REQUEST_BYTES = 32 * 2**20
JSON_DEPTH = 16
ROWS_A_REQUEST = 50_000
ID_CHARACTERS = 256
TEXT_CHARACTERS = 10_000
COLUMNS_A_TABLE = 1_000
ROWS_A_BORROWER = 100_000  # in each table, counting every stored version
UNPACKED_FILE_BYTES = 8 * 2**30
AMOUNT = 10**13
