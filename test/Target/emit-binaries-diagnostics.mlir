// RUN: fuse-opt %s --fuse-emit-binaries=chip=sm_80 --split-input-file --verify-diagnostics -o /dev/null

gpu.module @kernels {
  llvm.func @too_new() attributes {nvvm.kernel} {
    // expected-error @+1 {{'nvvm.griddepcontrol' op is not available on sm_80}}
    nvvm.griddepcontrol wait
    llvm.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @+1 {{Not a name of any known instruction: 'frobnicate'}}
  llvm.func @refused_by_ptxas() attributes {nvvm.kernel} {
    llvm.inline_asm has_side_effects "frobnicate;", "" : () -> ()
    llvm.return
  }
}

// -----

gpu.module @kernels {
  llvm.func @quiet() attributes {nvvm.kernel} {
    llvm.return
  }
  // expected-warning @+1 {{ptxas: }}
  llvm.func @warned_of() attributes {nvvm.kernel, nvvm.maxnreg = 8 : i32} {
    llvm.return
  }
}
