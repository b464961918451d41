add_fuse_library(FuseArithmetic
  Approximations.cpp
  Conversions.cpp
  Expansions.cpp
  FastMath.cpp
  Instructions.cpp
  LowerArithmetic.cpp
  MathFunctions.cpp
  Packing.cpp
  Powers.cpp
  Real.cpp
  Trigonometry.cpp

  LINK
  FuseTarget
)
