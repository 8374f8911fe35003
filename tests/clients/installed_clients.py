"""Where setup/check-clients has put the clients that Debian does not have."""

import os
from pathlib import Path

HERE = Path(__file__).parent
CLIENTS = Path(os.environ["SBX_CLIENTS_DIR"])
NODE_ENV = {"NODE_PATH": str(CLIENTS / "node" / "node_modules")}
