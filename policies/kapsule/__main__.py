from policies.adapters.kapsule import KapsuleAdapter
from policies.kapsule.rules import RULES
from policies.pack import Pack

Pack(RULES, KapsuleAdapter()).serve("kapsule")
