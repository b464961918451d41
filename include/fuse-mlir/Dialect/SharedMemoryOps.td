//===- SharedMemoryOps.td - Scratch and barriers -----------*- tablegen -*-===//
//
// No op has hidden scratch or a hidden barrier: whatever crosses warps becomes
// these ops, and the accesses to their buffers, before memory is allocated.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_DIALECT_SHAREDMEMORYOPS_TD
#define FUSE_DIALECT_SHAREDMEMORYOPS_TD

include "fuse-mlir/Dialect/TileTypes.td"

def Fuse_SharedAllocOp : Fuse_Op<"shared_alloc"> {
  let summary = "A buffer in the thread block's shared memory";
  let description = [{
    The buffer is static and row-major, and starts at a multiple of `align`
    bytes. Its contents are undefined each time the op runs. Loads, stores,
    gathers and scatters work on it as on global memory, and the compiler puts
    the barriers between them.

    `swizzle` (32, 64 or 128) moves elements so that the same 16 bytes of eight
    rows lie in different banks. Only code that takes the buffer's address can
    tell: the rows, of all leading dimensions, are cut into panels that many
    bytes wide, which follow each other. Then each address is xored with its
    own bits from 7 up, moved to bits 4 up, for 1, 2 or 3 bits. That is the form
    that TMA and `wgmma` use.

    `at` is the buffer's offset in bytes, which `fuse-allocate-shared-memory`
    assigns. `purpose` names the buffer in messages.

    ```mlir
    %staged = fuse.shared_alloc : memref<64x8xf32, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins
    DefaultValuedOptionalAttr<I64Attr, "16">:$alignment,
    OptionalAttr<ConfinedAttr<I32Attr, [IntNonNegative]>>:$offset,
    OptionalAttr<StrAttr>:$purpose,
    Fuse_PropSince<2, I32Prop, "0">:$swizzle);
  let results = (outs
    Res<StaticShapeMemRefOf<[Fuse_TileElement]>, "", [MemAlloc]>:$buffer);
  let builders = [
    OpBuilder<(ins "::llvm::ArrayRef<int64_t>":$shape,
      "::mlir::Type":$elementType, "::llvm::StringRef":$purpose,
      CArg<"int64_t", "0">:$swizzle)>
  ];
  let assemblyFormat = [{
    ($purpose^)? (`swizzle` $swizzle^)? (`align` $alignment^)? (`at` $offset^)?
    attr-dict `:` type($buffer)
  }];
  let extraClassDeclaration = [{
    int64_t getNumBytes();
    /// `align`, or more if the swizzle needs that.
    uint64_t getStartAlignment();
  }];
  let hasVerifier = 1;
}

defvar Fuse_ExchangeArguments = (ins
  Arg<ConfinedAttr<I32Attr, [IntNonNegative]>, "counted from 0">:$round,
  Arg<ConfinedAttr<I32Attr, [IntPositive]>, "the most bytes to use">:$budget,
  Arg<UnitAttr, "whether the chip has stmatrix">:$stmatrix);

def Fuse_ExchangeStoreOp : Fuse_Op<"exchange_store"> {
  let summary = "The sending half of a layout cast";
  let description = [{
    Writes one round's share of `tile` to a shared buffer, for the
    `fuse.exchange_load` that has the same types and attributes. Where each
    element goes follows from those: it is the swizzle that gives both sides
    their widest accesses without bank conflicts.

    ```mlir
    fuse.exchange_store %a, %buffer round 0 budget 32768
        : tensor<64x8xf32, #fuse.strided<4>>
        to tensor<64x8xf32, #fuse.tiled<wgmma>>
        through memref<512xf32, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = !con(
    (ins Arg<Fuse_Tile, "the source of the cast">:$tile,
         Arg<AnyStaticShapeMemRef, "the scratch", [MemWrite]>:$buffer,
         Arg<TypeAttrOf<Fuse_Tile>, "the result of the cast">:$to),
    Fuse_ExchangeArguments);
  let assemblyFormat = [{
    $tile `,` $buffer `round` $round `budget` $budget (`stmatrix` $stmatrix^)?
    attr-dict `:` type($tile) `to` $to `through` type($buffer)
  }];
  let hasVerifier = 1;
}

def Fuse_ExchangeLoadOp : Fuse_Op<"exchange_load",
    [OptionalTypesMatchWith<"earlier has the result's type", "tile", "earlier",
                            "$_self">]> {
  let summary = "The receiving half of a layout cast";
  let description = [{
    Reads what the matching `fuse.exchange_store` wrote. Elements of other
    rounds come from `earlier`, or are unspecified without it.

    ```mlir
    %b = fuse.exchange_load %buffer round 0 budget 32768
        : tensor<64x8xf32, #fuse.strided<4>>
        to tensor<64x8xf32, #fuse.tiled<wgmma>>
        through memref<512xf32, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = !con(
    (ins Arg<AnyStaticShapeMemRef, "the scratch", [MemRead]>:$buffer,
         Arg<Optional<Fuse_Tile>, "the previous round's result">:$earlier,
         Arg<TypeAttrOf<Fuse_Tile>, "the source of the cast">:$from),
    Fuse_ExchangeArguments);
  let results = (outs Fuse_Tile:$tile);
  let assemblyFormat = [{
    $buffer (`into` $earlier^)? `round` $round `budget` $budget
    (`stmatrix` $stmatrix^)? attr-dict `:` $from `to` type($tile)
    `through` type($buffer)
  }];
  let hasVerifier = 1;
}

def Fuse_BarrierOp : Fuse_Op<"barrier"> {
  let summary = "Wait for all warps of the scope";
  let description = [{
    What any thread of the scope wrote before the barrier, all can read after
    it. `fuse-place-barriers` inserts these, and counts on those that it finds.

    ```mlir
    fuse.barrier
    ```
  }];
  let assemblyFormat = "attr-dict";
}

#endif // FUSE_DIALECT_SHAREDMEMORYOPS_TD
