//===- KernelOps.td - Kernels and their launch -------------*- tablegen -*-===//

#ifndef FUSE_DIALECT_KERNELOPS_TD
#define FUSE_DIALECT_KERNELOPS_TD

include "fuse-mlir/Dialect/FuseDialect.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/FunctionInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Fuse_KernelOp : Fuse_Op<"kernel",
    [IsolatedFromAbove, NoTerminator, SingleBlock, Symbol]> {
  let summary = "What a kernel computes, as a list of steps";
  let description = [{
    Inputs, outputs and scalars are named by position, through FuseArgs. Sizes
    are `index` values that the launch supplies. The body holds the steps
    (`fuse.block`, `fuse.reduce`, `fuse.matmul`), and may compute further sizes
    with `affine.apply`.

    `index_bits` (32 or 64) fixes the width of address arithmetic. Without it
    the host chooses for each launch. `in_bounds` promises that sizes are not
    negative, that each `fuse.bind_shape` holds, and that accesses through maps
    stay within their arguments and write no element twice. Without it, all that
    is checked.

    ```mlir
    fuse.kernel @scale inputs(memref<?xf32>) outputs(memref<?xf32>)
        scalars(f32) sizes(%n) {
      fuse.block [%n] {
        %x = fuse.read #fuse.input<0> : f32
        %a = fuse.read #fuse.scalar<0> : f32
        %y = arith.mulf %a, %x : f32
        fuse.write %y, #fuse.output<0> : f32
      }
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, TypeArrayAttr:$inputs,
                       TypeArrayAttr:$outputs, TypeArrayAttr:$scalars,
                       OptionalAttr<I32Attr>:$index_bits, UnitAttr:$in_bounds);
  let regions = (region SizedRegion<1>:$region);
  let useCustomPropertiesEncoding = 1;
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasRegionVerifier = 1;

  let extraClassDeclaration = [{
    ValueRange getSizes() { return getBody()->getArguments(); }
    SmallVector<Type> getInputTypes();
    SmallVector<Type> getOutputTypes();
    SmallVector<Type> getScalarTypes();
  }];
}

def Fuse_TileKernelOp : Fuse_Op<"tile_kernel",
    [FunctionOpInterface, IsolatedFromAbove,
     SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "What one thread block does to whole tiles";
  let description = [{
    The arguments are the launch's inputs, outputs and scalars, in that order.
    Every buffer starts at a multiple of 16 bytes. The kernel is a warp scope:
    the layouts in it spread over `warps` warps.

    ```mlir
    fuse.tile_kernel @copy(%in: memref<?xf32>, %out: memref<?xf32>) warps 4 {
      %block = gpu.block_id x
      ...
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name,
                       TypeAttrOf<FunctionType>:$function_type, I32Attr:$warps,
                       OptionalAttr<DictArrayAttr>:$arg_attrs,
                       OptionalAttr<DictArrayAttr>:$res_attrs);
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  let builders = [
    OpBuilder<(ins "StringRef":$name, "TypeRange":$argumentTypes,
                   "unsigned":$warps)>
  ];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasRegionVerifier = 1;

  let extraClassDeclaration = [{
    using OpTrait::SingleBlock<TileKernelOp>::begin;
    using OpTrait::SingleBlock<TileKernelOp>::end;

    ArrayRef<Type> getArgumentTypes() { return getFunctionType().getInputs(); }
    ArrayRef<Type> getResultTypes() { return getFunctionType().getResults(); }
    Region *getCallableRegion() { return &getRegion(); }
  }];
}

def Fuse_Buffer : AnyTypeOf<[AnyRankedTensor, AnyMemRef]>;

def Fuse_LaunchOp : Fuse_Op<"launch",
    [AttrSizedOperandSegments, DestinationStyleOpInterface,
     DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
     DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Run a kernel";
  let description = [{
    Works on tensors, with one result for each of `outs`, or on memrefs, with
    none. Elements that the kernel does not write keep the value that they have
    in `outs`. A `fuse.kernel` takes `sizes`. A `fuse.tile_kernel` takes a
    `grid` of one to three dimensions, and does not run if that is empty.

    ```mlir
    %y = fuse.launch @scale ins(%x : tensor<?xf32>)
        outs(%empty : tensor<?xf32>) scalars(%a : f32) sizes(%n)
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<Index>:$grid,
                       Variadic<Fuse_Buffer>:$inputs,
                       Variadic<Fuse_Buffer>:$outputs,
                       Variadic<AnyType>:$scalars, Variadic<Index>:$sizes);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let builders = [
    OpBuilder<(ins "StringRef":$kernel, "ValueRange":$grid,
                   "ValueRange":$inputs, "ValueRange":$outputs,
                   "ValueRange":$scalars, CArg<"ValueRange", "{}">:$sizes)>
  ];
  let assemblyFormat = [{
    $kernel (`grid` `(` $grid^ `)`)?
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    (`outs` `(` $outputs^ `:` type($outputs) `)`)?
    (`scalars` `(` $scalars^ `:` type($scalars) `)`)?
    (`sizes` `(` $sizes^ `)`)?
    `` custom<TensorResults>(ref(type($outputs)), type($results)) attr-dict
  }];
  let hasVerifier = 1;

  let extraClassDeclaration = [{
    MutableOperandRange getDpsInitsMutable() { return getOutputsMutable(); }
  }];
}

def Fuse_YieldOp : Fuse_Op<"yield", [Pure, Terminator]> {
  let summary = "End a region of a fuse op, with its results";
  let description = [{
    Its operands are the new accumulators in a combiner, and the results in
    `fuse.map` and `fuse.inline`. A tile kernel ends with one that has no
    operands and need not be written.

    ```mlir
    fuse.yield %best, %place : f32, index
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins), [{ build($_builder, $_state, ValueRange()); }]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

#endif // FUSE_DIALECT_KERNELOPS_TD
