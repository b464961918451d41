//===- Passes.td - Giving every tile a layout --------------*- tablegen -*-===//

#ifndef FUSE_TRANSFORMS_LAYOUTS_PASSES_TD
#define FUSE_TRANSFORMS_LAYOUTS_PASSES_TD

include "mlir/Pass/PassBase.td"

def InferLayoutsPass : Pass<"fuse-infer-layouts"> {
  let summary = "Put the cheapest layout into the type of every tile";
  let description = [{
    Works on each `fuse.tile_kernel`, with any mix of tiles that have a layout
    (pins) and tiles that have none. Pins stay. Where a tile is made in one
    layout and needed in another, a `fuse.layout_conflict` stands before the use.

    Memory accesses and pins supply candidates, which spread along the uses.
    Each op then takes the candidate that minimises the kernel's total cost:
    accesses, arithmetic, reductions and casts, each by its trip count. Tiles
    computed from scalars and coordinates alone are never cast, but recomputed
    in each layout that needs them, and erased if none does.

    The minimum is exact unless a table of the solver would pass
    `max-table-size`. A remark then says how far off the result can be.
  }];
  let options = [
    Option<"maxTableSize", "max-table-size", "unsigned",
           "::mlir::fuse::kDefaultMaxTableSize",
           "The most entries in one table of the solver">
  ];
}

def InsertLayoutCastsPass : Pass<"fuse-insert-layout-casts"> {
  let summary = "Turn conflicts between layouts into casts";
  let description = [{
    All `fuse.layout_conflict`s from one tile to one layout become one
    `fuse.layout_cast`, placed before the first and outside any loop that does
    not define the tile. Casts that change nothing, as pins leave them, go.
  }];
  let options = [
    Option<"remarks", "remarks", "bool", "false",
           "Explain each cast: its layouts, its route and who disagreed">
  ];
}

#endif // FUSE_TRANSFORMS_LAYOUTS_PASSES_TD
