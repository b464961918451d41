// RUN: fuse-opt %s --split-input-file --verify-diagnostics

!m = memref<8x8xf32>
fuse.kernel @k inputs(!m) outputs(!m) {
  fuse.block {
    // expected-note @below {{this reads elements that other threads overwrite}}
    %x = fuse.read #fuse.swap_dims<#fuse.input<0>, 0, 1> : f32
    fuse.write %x, #fuse.output<0> : f32
  }
}
func.func @permuted_read(%a: !m) {
  // expected-error @below {{reuses input 0 as output 0, which would race}}
  // expected-note @below {{give the output a buffer of its own}}
  fuse.launch @k ins(%a : !m) outs(%a : !m)
  return
}

// -----

!m = memref<8x8xf32>
fuse.kernel @k inputs(!m) outputs(!m) {
  fuse.block {
    %x = fuse.read #fuse.input<0> : f32
    // expected-note @below {{this write moves elements to other places}}
    fuse.write %x, #fuse.output<0> at affine_map<(i, j) -> (j, i)> : f32
  }
}
func.func @permuted_write(%a: !m) {
  // expected-error @below {{which would race}}
  // expected-note @below {{give the output a buffer of its own}}
  fuse.launch @k ins(%a : !m) outs(%a : !m)
  return
}

// -----

!m = memref<8x8xf32>
fuse.kernel @k inputs(!m) outputs(!m) {
  // expected-note @below {{this reads elements that other threads overwrite}}
  fuse.matmul #fuse.input<0>, #fuse.input<0> -> #fuse.local<0> : f32
  fuse.block {
    %x = fuse.read #fuse.local<0> : f32
    fuse.write %x, #fuse.output<0> : f32
  }
}
func.func @matmul_operand(%a: !m) {
  // expected-error @below {{which would race}}
  // expected-note @below {{give the output a buffer of its own}}
  fuse.launch @k ins(%a : !m) outs(%a : !m)
  return
}

// -----

!m = memref<8x8xf32>
fuse.kernel @k inputs(!m) outputs(!m) {
  fuse.reduce add #fuse.input<0> dims [1] -> #fuse.local<0>
  // expected-note @below {{this reduces along other dimensions than an earlier step}}
  fuse.reduce add #fuse.input<0> dims [0] -> #fuse.local<1>
  fuse.block {
    %x = fuse.read #fuse.local<0> : f32
    %y = fuse.read #fuse.local<1> : f32
    %sum = arith.addf %x, %y : f32
    fuse.write %sum, #fuse.output<0> : f32
  }
}
func.func @rows_and_columns(%a: !m) {
  // expected-error @below {{which would race}}
  // expected-note @below {{give the output a buffer of its own}}
  fuse.launch @k ins(%a : !m) outs(%a : !m)
  return
}

// -----

!m = memref<8x8xf32>
fuse.kernel @k inputs(!m) outputs(!m) {
  fuse.reduce add #fuse.input<0> dims [1] -> #fuse.local<0>
  fuse.block {
    // expected-note @below {{this computes its operand from elements that other threads overwrite}}
    %x = fuse.read #fuse.local<0> at affine_map<(i, j) -> (j, 0)> : f32
    fuse.write %x, #fuse.output<0> : f32
  }
}
func.func @the_sum_of_another_row(%a: !m) {
  // expected-error @below {{which would race}}
  // expected-note @below {{give the output a buffer of its own}}
  fuse.launch @k ins(%a : !m) outs(%a : !m)
  return
}

// -----

!part = memref<8xf32, strided<[1], offset: ?>>
// expected-note @below {{the kernel sees that memory through two views}}
fuse.kernel @k inputs(!part) outputs(!part) {
  fuse.block {
    %x = fuse.read #fuse.input<0> : f32
    fuse.write %x, #fuse.output<0> : f32
  }
}
!at0 = memref<8xf32, strided<[1]>>
!at7 = memref<8xf32, strided<[1], offset: 7>>
!at8 = memref<8xf32, strided<[1], offset: 8>>
func.func @overlapping_slices(%a: memref<16xf32>) {
  %first = memref.subview %a[0] [8] [1] : memref<16xf32> to !at0
  %again = memref.subview %a[0] [8] [1] : memref<16xf32> to !at0
  %next = memref.subview %a[8] [8] [1] : memref<16xf32> to !at8
  %shifted = memref.subview %a[7] [8] [1] : memref<16xf32> to !at7
  fuse.launch @k ins(%first : !at0) outs(%again : !at0)
  fuse.launch @k ins(%first : !at0) outs(%next : !at8)
  // expected-error @below {{which would race}}
  // expected-note @below {{give the output a buffer of its own}}
  fuse.launch @k ins(%first : !at0) outs(%shifted : !at7)
  return
}

// -----

!m = memref<8xf32>
fuse.kernel @k inputs(!m) outputs(!m, memref<4x8xf32>) {
  fuse.block {
    %x = fuse.read #fuse.input<0> : f32
    %y = arith.negf %x : f32
    fuse.write %y, #fuse.output<0> : f32
  }
  fuse.block {
    // expected-note @below {{this computes its operand from elements that other threads overwrite}}
    %y = fuse.read #fuse.output<0> : f32
    fuse.write %y, #fuse.output<1> : f32
  }
}
func.func @broadcast_by_a_later_step(%a: !m, %b: memref<4x8xf32>) {
  // expected-error @below {{which would race}}
  // expected-note @below {{give the output a buffer of its own}}
  fuse.launch @k ins(%a : !m) outs(%a, %b : !m, memref<4x8xf32>)
  return
}

// -----

!m = memref<8x8xf32>
!view = memref<8x8xf32, strided<[1, 8]>>
// expected-note @below {{the kernel sees that memory through two views}}
fuse.kernel @k inputs(!view) outputs(!m) {
  fuse.block {
    %x = fuse.read #fuse.input<0> : f32
    fuse.write %x, #fuse.output<0> : f32
  }
}
func.func @permuted_view(%a: !m) {
  %view = memref.transpose %a (i, j) -> (j, i) : !m to !view
  // expected-error @below {{which would race}}
  // expected-note @below {{give the output a buffer of its own}}
  fuse.launch @k ins(%view : !view) outs(%a : !m)
  return
}

// -----

!m = memref<8xf32>
fuse.kernel @k outputs(!m, !m) {}
func.func @two_outputs(%a: !m) {
  // expected-error @below {{passes one buffer as outputs 0 and 1}}
  fuse.launch @k outs(%a, %a : !m, !m)
  return
}

// -----

!m = memref<8xf32>
fuse.kernel @k inputs(!m, memref<8xi1>) outputs(!m) {
  fuse.block {
    %keeps = fuse.read #fuse.input<1> : i1
    %y = scf.if %keeps -> f32 {
      %x = fuse.read #fuse.input<0> : f32
      scf.yield %x : f32
    } else {
      %zero = arith.constant 0.0 : f32
      scf.yield %zero : f32
    }
    fuse.write %y, #fuse.output<0> : f32
  }
}
func.func @a_guarded_read_of_the_same_point_is_safe(%a: !m, %mask: memref<8xi1>) {
  fuse.launch @k ins(%a, %mask : !m, memref<8xi1>) outs(%a : !m)
  return
}
