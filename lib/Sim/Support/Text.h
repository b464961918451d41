//===- Text.h - Building messages -----------------------------------------===//

#ifndef FUSE_SIM_SUPPORT_TEXT_H
#define FUSE_SIM_SUPPORT_TEXT_H

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace fuse::sim {

/// A number that prints in hexadecimal.
struct Hex {
  uint64_t value;
};

void appendTo(std::string &text, std::string_view part);
void appendTo(std::string &text, Hex number);
void appendTo(std::string &text, std::integral auto number) {
  text += std::to_string(number);
}

template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::string text;
  (appendTo(text, parts), ...);
  return text;
}

} // namespace fuse::sim

#endif // FUSE_SIM_SUPPORT_TEXT_H
