"""torch_geometric: message passing and pooling, on batches from its loader."""

import torch
from _common import fit, report
from torch_geometric import nn, utils
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

graphs = [Data(torch.randn(size, 3), torch.randint(size, (2, 9)), y=torch.randn(1, 1)) for size in (4, 7, 5)]
batch = next(iter(DataLoader(graphs, 3, shuffle=True)))
layers = torch.nn.ModuleList([nn.GCNConv(3, 6), nn.TransformerConv(6, 3, heads=2), nn.GINConv(torch.nn.Linear(6, 1))])


def loss():
    features = batch.x
    for layer in layers:
        features = torch.nn.functional.elu(layer(features, batch.edge_index))
    return (nn.global_max_pool(features, batch.batch) - batch.y).square().mean()


fit("training", layers.parameters(), loss)
report("adjacency", utils.to_dense_adj(utils.to_undirected(graphs[0].edge_index)))
