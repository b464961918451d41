// RUN: fuse-opt %s --split-input-file --fuse-form-kernels --verify-diagnostics

func.func @size_from_data(%x: tensor<64xf32>, %count: tensor<index>) -> tensor<?xf32> {
  // expected-note @below {{this value is on the device}}
  %n = tensor.extract %count[] : tensor<index>
  // expected-error @below {{cannot compile 'tensor.extract_slice': its shape depends on data}}
  %y = tensor.extract_slice %x[0] [%n] [1] : tensor<64xf32> to tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

func.func private @elsewhere(f32) -> f32

func.func @call_with_no_body(%x: tensor<64xf32>) -> tensor<64xf32> {
  %y = linalg.map ins(%x : tensor<64xf32>) outs(%x : tensor<64xf32>) (%v: f32, %out: f32) {
    // expected-error @below {{cannot compile 'func.call' inside 'linalg.map'}}
    // expected-note @below {{a kernel can hold arith, math}}
    %r = func.call @elsewhere(%v) : (f32) -> f32
    linalg.yield %r : f32
  }
  return %y : tensor<64xf32>
}

// -----

func.func @entangled_results(%x: tensor<8x8xi32>, %init: tensor<8xi32>) -> tensor<8xi32> {
  // expected-error @below {{each element of result 0 depends on the running values of many elements of result 1}}
  // expected-note @below {{compute the two results with two ops}}
  %y:2 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>],
      iterator_types = ["reduction", "reduction"]}
      ins(%x : tensor<8x8xi32>) outs(%init, %init : tensor<8xi32>, tensor<8xi32>) {
  ^bb0(%v: i32, %row: i32, %column: i32):
    %a = arith.addi %row, %column : i32
    %b = arith.addi %column, %v : i32
    linalg.yield %a, %b : i32, i32
  } -> (tensor<8xi32>, tensor<8xi32>)
  return %y#0 : tensor<8xi32>
}

// -----

!t = tensor<8x8xf32>
func.func @loop_with_no_limit(%x: !t, %count: tensor<index>) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.extract %count[] : tensor<index>
  // expected-error @below {{cannot compile 'scf.for': it depends on data}}
  // expected-note @below {{end at an 'arith.minsi'}}
  // expected-note @below {{a loop of only elementwise ops needs no limit}}
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%now = %x) -> !t {
    %next = linalg.matmul ins(%now, %x : !t, !t) outs(%x : !t) -> !t
    scf.yield %next : !t
  }
  return %y : !t
}

// -----

!t = tensor<8xf32>
func.func @test_that_never_changes(%x: !t, %is_wanted: i1) -> !t {
  // expected-error @below {{cannot compile 'scf.while': it depends on data}}
  // expected-note @below {{'and' the condition with a test of a counter}}
  // expected-note @below {{a loop of only elementwise ops needs no limit}}
  %y = scf.while (%now = %x) : (!t) -> !t {
    %c0 = arith.constant 0 : index
    %limit = arith.constant 9.0 : f32
    %first = tensor.extract %now[%c0] : !t
    %is_small = arith.cmpf olt, %first, %limit : f32
    %goes_on = arith.andi %is_small, %is_wanted : i1
    scf.condition(%goes_on) %now : !t
  } do {
  ^bb0(%now: !t):
    %next = math.exp %now : !t
    scf.yield %next : !t
  }
  return %y : !t
}

// -----

func.func private @log()

func.func @effect_under_data(%flag: tensor<i1>) {
  %is_set = tensor.extract %flag[] : tensor<i1>
  // expected-error @below {{cannot compile 'scf.if': it depends on data}}
  scf.if %is_set {
    // expected-note @below {{would have to run this 'func.call' whatever the data says}}
    func.call @log() : () -> ()
  }
  return
}
