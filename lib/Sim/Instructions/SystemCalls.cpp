//===- SystemCalls.cpp - Functions that the driver provides ---------------===//

#include "Instructions/SystemCalls.h"

#include "Machine/Block.h"
#include "Machine/WarpAccess.h"
#include "Support/Bits.h"

#include <cstdio>

namespace fuse::sim {
namespace {

/// Reads a thread's memory in sequence, each value at its natural alignment.
struct Reader {
  Warp &warp;
  unsigned lane;
  uint64_t address;

  template <typename T>
  T read() {
    address = alignUp(address, sizeof(T));
    T value;
    Region region = findRegion(warp, lane, Space::Generic, address, sizeof(T),
                               AccessKind::Read);
    std::memcpy(static_cast<void *>(&value), region.at(address).data,
                sizeof(T));
    address += sizeof(T);
    return value;
  }

  std::string readString() {
    std::string text;
    while (char next = read<char>())
      text += next;
    return text;
  }
};

} // namespace

/// Prints the next argument. \p prefix is `%` with flags, width and precision.
static void printArgument(const std::string &prefix, bool isLong,
                          char conversion, Reader &arguments) {
  auto isOneOf = [&](std::string_view set) {
    return set.find(conversion) != std::string_view::npos;
  };
  bool isWideInteger = isLong && isOneOf("diouxX");
  std::string format = concat(prefix, isWideInteger ? "ll" : "") + conversion;
  if (isWideInteger) {
    std::printf(format.c_str(), arguments.read<long long>());
  } else if (isOneOf("diouxXc")) {
    std::printf(format.c_str(), arguments.read<int>());
  } else if (isOneOf("aAeEfFgG")) {
    std::printf(format.c_str(), arguments.read<double>());
  } else if (conversion == 'p') {
    std::printf(format.c_str(), arguments.read<void *>());
  } else if (conversion == 's') {
    Reader text{arguments.warp, arguments.lane, arguments.read<uint64_t>()};
    std::printf(format.c_str(), text.readString().c_str());
  } else {
    std::fputs(format.c_str(), stdout);
  }
}

/// Returns the number of arguments, as CUDA's printf does.
static uint64_t print(Warp &warp, unsigned lane,
                      std::span<const uint64_t> values) {
  // Blocks print in launch order.
  warp.block.awaitTurn();
  std::string format = Reader{warp, lane, values[0]}.readString();
  Reader arguments{warp, lane, values[1]};
  uint64_t count = 0;
  for (const char *next = format.c_str(); *next; ++next) {
    bool isDirective = *next == '%' && next[1];
    next += isDirective;
    if (!isDirective || *next == '%') {
      std::putchar(*next);
      continue;
    }
    std::string_view flags(next, std::strspn(next, "-+ #0123456789."));
    std::string_view size(flags.end(), std::strspn(flags.end(), "hlzjt"));
    next = size.end();
    if (!*next)
      break;
    printArgument(concat("%", flags), !size.empty() && size[0] != 'h', *next,
                  arguments);
    ++count;
  }
  std::fflush(stdout);
  return count;
}

static uint64_t failAssertion(Warp &warp, unsigned lane,
                              std::span<const uint64_t> values) {
  warp.fault(CUDA_ERROR_ASSERT, lane,
             concat("assertion failed at ",
                    Reader{warp, lane, values[1]}.readString(), ":", values[2],
                    ": ", Reader{warp, lane, values[0]}.readString()));
}

const SystemCall *SystemCall::named(std::string_view name) {
  static constexpr SystemCall calls[] = {{"vprintf", 2, print},
                                         {"__assertfail", 5, failAssertion}};
  for (const SystemCall &call : calls)
    if (call.name == name)
      return &call;
  return nullptr;
}

} // namespace fuse::sim
