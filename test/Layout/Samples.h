//===- Samples.h - Layouts for the tests to range over ----------*- C++ -*-===//

#ifndef FUSE_TEST_LAYOUT_SAMPLES_H
#define FUSE_TEST_LAYOUT_SAMPLES_H

#include "fuse-mlir/Layout/Layout.h"

#include "llvm/ADT/STLExtras.h"

#include <random>

namespace mlir::fuse {

/// Draws the same numbers with every standard library.
class Random {
public:
  explicit Random(uint64_t seed) : engine(seed) {}

  int64_t below(int64_t limit) { return engine() % limit; }
  int64_t pick(llvm::ArrayRef<int64_t> values) {
    return values[below(values.size())];
  }
  template <typename Range>
  void shuffle(Range &range) {
    llvm::shuffle(range.begin(), range.end(), engine);
  }

private:
  std::mt19937_64 engine;
};

inline llvm::SmallVector<int64_t> getPrimeFactors(int64_t number) {
  llvm::SmallVector<int64_t> primes;
  for (int64_t prime = 2; number > 1; ++prime)
    for (; number % prime == 0; number /= prime)
      primes.push_back(prime);
  return primes;
}

/// Any tiled layout of `shape`: each prime factor of each dimension goes to a
/// random owner, at a random significance.
inline Layout getRandomLayout(Random &random, llvm::ArrayRef<int64_t> shape,
                              int64_t numWarps) {
  llvm::SmallVector<Digit> digits;
  int64_t stride = 1;
  for (int64_t size : llvm::reverse(shape)) {
    llvm::SmallVector<int64_t> primes = getPrimeFactors(size);
    random.shuffle(primes);
    for (int64_t prime : primes) {
      digits.push_back({Owner::Slot, prime, stride});
      stride *= prime;
    }
  }
  random.shuffle(digits);
  for (auto [owner, count] : {std::pair(Owner::Warp, numWarps),
                              std::pair(Owner::Lane, kLanesPerWarp)}) {
    for (int64_t prime : getPrimeFactors(count)) {
      auto *digit = llvm::find_if(digits, [&](const Digit &digit) {
        return digit.owner == Owner::Slot && digit.size == prime;
      });
      if (digit == digits.end() || random.below(8) == 0)
        digits.push_back({owner, prime, 0});
      else
        digit->owner = owner;
    }
  }
  random.shuffle(digits);
  return llvm::cantFail(Layout::get(shape, digits));
}

} // namespace mlir::fuse

#endif // FUSE_TEST_LAYOUT_SAMPLES_H
