// RUN: fuse-opt %s --fuse-bufferize --fuse-create-entry-points --split-input-file \
// RUN:   --allow-unregistered-dialect --verify-diagnostics

func.func @work_outside_a_kernel(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @+2 {{cannot compile 'math.exp'}}
  // expected-note @+1 {{it did not go into a kernel}}
  %y = math.exp %x : tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

func.func @size_from_data(%n: tensor<index>) -> tensor<?xf32> {
  // expected-error @+2 {{cannot compile 'tensor.extract'}}
  // expected-note @+1 {{host code cannot read device memory}}
  %size = tensor.extract %n[] : tensor<index>
  %y = tensor.empty(%size) : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

fuse.tile_kernel @k(%out: memref<?xf32>) warps 1 {}
func.func @size_from_a_foreign_op() -> tensor<?xf32> {
  // expected-note @+1 {{it depends on this}}
  %n = "other.size"() : () -> index
  // expected-error @+1 {{this size is not known before the kernels run}}
  %e = tensor.empty(%n) : tensor<?xf32>
  %y = fuse.launch @k grid(%n) outs(%e : tensor<?xf32>)
  return %y : tensor<?xf32>
}

// -----

// expected-error @+2 {{argument 0 of @unranked cannot have type 'tensor<*xf32>'}}
// expected-note @+1 {{use a scalar, a ranked tensor or a memref}}
func.func @unranked(%x: tensor<*xf32>) {
  return
}

// -----

func.func @too_large() -> tensor<4294967296x4294967296xf32> {
  // expected-error @+1 {{is too large for any device}}
  %e = tensor.empty() : tensor<4294967296x4294967296xf32>
  return %e : tensor<4294967296x4294967296xf32>
}

// -----

fuse.tile_kernel @k() warps 1 {}
func.func @recursive(%n: index) {
  fuse.launch @k grid(%n)
  // expected-error @+1 {{cannot compile a recursive 'func.call' of @recursive}}
  call @recursive(%n) : (index) -> ()
  return
}

// -----

fuse.tile_kernel @k() warps 1 {}
func.func @two_blocks(%n: index) {
  // expected-error @+1 {{cannot compile 'cf.br'}}
  cf.br ^next
^next:
  fuse.launch @k grid(%n)
  return
}

// -----

fuse.tile_kernel @k() warps 1 {}
%n = arith.constant 1 : index
scf.execute_region {
  // expected-error @+1 {{must be in a 'func.func' at the top of the module}}
  fuse.launch @k grid(%n)
  scf.yield
}

// -----

// expected-error @+1 {{'fuse.donate' must be the index of one of the 1 result(s), but is 1}}
func.func @donation_to_no_result(%x: tensor<8xf32> {fuse.donate = 1}) -> tensor<8xf32> {
  return %x : tensor<8xf32>
}

// -----

// expected-error @+1 {{they must be tensors of one shape and element type}}
func.func @donation_of_another_shape(%x: tensor<8xf32> {fuse.donate = 0}, %y: tensor<4xf32>) -> tensor<4xf32> {
  return %y : tensor<4xf32>
}

// -----

func.func @two_donors(%x: tensor<8xf32> {fuse.donate = 0},
                      // expected-error @+1 {{result 0 already has argument 0}}
                      %y: tensor<8xf32> {fuse.donate = 0}) -> tensor<8xf32> {
  return %x : tensor<8xf32>
}

// -----

fuse.tile_kernel @k(%in: memref<?xf32>, %out: memref<8xf32>) warps 1 {}
func.func @in_place_with_two_types(%x: memref<8xf32>, %n: index) {
  // expected-error @+1 {{passes one memref as input 0 and output 0}}
  fuse.launch @k grid(%n) ins(%x : memref<8xf32>) outs(%x : memref<8xf32>)
  return
}

// -----

fuse.tile_kernel @assertion_in_a_region(%p: i1) warps 1 {
  scf.execute_region {
    // expected-error @+2 {{cannot compile this 'cf.assert'}}
    // expected-note @+1 {{may stand only in regions of 'fuse.map', 'scf.if', 'scf.for' and 'scf.while'}}
    cf.assert %p, "stop"
    scf.yield
  }
}
