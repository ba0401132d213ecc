from policies.adapters.stack_index import CLUSTERS, kind_of, object_name
from policies.adapters.stack_index import StackIndex as Stack

__all__ = ["CLUSTERS", "Stack", "kind_of", "object_name"]
