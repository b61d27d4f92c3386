"""No module imports itself by way of others, also counting the imports inside functions and those for typing."""

from graphlib import TopologicalSorter

import grimp


def test_no_import_cycle_exists():
    graph = grimp.build_graph("likecase", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100
