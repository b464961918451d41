add_fuse_tool(fuse-lsp-server fuse-lsp-server.cpp LINK FusePipelines)
