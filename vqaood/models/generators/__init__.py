from vqaood.models.generators.base import GraphGenerator
from vqaood.models.generators.gat import GAT
from vqaood.models.generators.message_passing import GCN, GIN, PrintedGCN

__all__ = ["GAT", "GCN", "GIN", "GraphGenerator", "PrintedGCN"]
