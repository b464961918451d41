//===- Text.cpp - Building messages ---------------------------------------===//

#include "Support/Text.h"

#include <charconv>
#include <iterator>

namespace fuse::sim {

void appendTo(std::string &text, std::string_view part) { text += part; }

void appendTo(std::string &text, Hex number) {
  char digits[16];
  char *end = std::to_chars(digits, std::end(digits), number.value, 16).ptr;
  text.append("0x").append(digits, end);
}

} // namespace fuse::sim
