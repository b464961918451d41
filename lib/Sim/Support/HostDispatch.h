//===- HostDispatch.h - Wider vectors where the host has them -------------===//

#ifndef FUSE_SIM_SUPPORT_HOSTDISPATCH_H
#define FUSE_SIM_SUPPORT_HOSTDISPATCH_H

/// Compiles a function twice, with and without AVX2 and FMA, and lets the
/// dynamic loader choose. Both versions must compute the same bits.
#if defined(__x86_64__)
#define FUSE_SIM_HOST_DISPATCH                                                 \
  [[gnu::target_clones("arch=x86-64-v3", "default")]]
#else
#define FUSE_SIM_HOST_DISPATCH
#endif

#endif // FUSE_SIM_SUPPORT_HOSTDISPATCH_H
