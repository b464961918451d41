//===- HostDispatch.h - Wider vectors where the host has them -------------===//

#ifndef FUSE_SIM_SUPPORT_HOSTDISPATCH_H
#define FUSE_SIM_SUPPORT_HOSTDISPATCH_H

// Both of these compile code for several instruction sets and choose at run
// time. All versions must compute the same bits.
#if defined(__x86_64__) && !defined(FUSE_SIM_NO_HOST_DISPATCH)
/// For a plain function: the dynamic loader chooses. Clang 22 fails to emit an
/// inline constructor that only such a function calls.
#define FUSE_SIM_HOST_DISPATCH                                                 \
  [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
/// For a template, which the loader cannot choose for: the caller must ask.
#define FUSE_SIM_WIDE_VECTORS __attribute__((target("avx2,fma"), flatten))
#define FUSE_SIM_HAS_WIDE_VECTORS                                              \
  (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#else
#define FUSE_SIM_HOST_DISPATCH
#define FUSE_SIM_WIDE_VECTORS
#define FUSE_SIM_HAS_WIDE_VECTORS false
#endif

#endif // FUSE_SIM_SUPPORT_HOSTDISPATCH_H
