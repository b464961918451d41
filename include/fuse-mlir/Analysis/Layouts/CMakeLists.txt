add_fuse_tablegen(LayoutRule.td
  LayoutRule.h.inc -gen-op-interface-decls
  LayoutRule.cpp.inc -gen-op-interface-defs)
