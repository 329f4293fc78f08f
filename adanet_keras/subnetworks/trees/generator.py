WithTrees = None
