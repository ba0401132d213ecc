from policies.adapters.dra import DraAdapter
from policies.dra.rules import RULES
from policies.pack import Pack

Pack(RULES, DraAdapter()).serve("dra")
