"""How long collectives wait by default."""

import datetime as _datetime

default_pg_timeout = _datetime.timedelta(minutes=30)
