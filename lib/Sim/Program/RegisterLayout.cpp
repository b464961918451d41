//===- RegisterLayout.cpp - Gives registers their rows --------------------===//

#include "Program/RegisterLayout.h"

#include "Memory/Storage.h"

namespace fuse::sim {

uint32_t RegisterLayout::addRows(unsigned count) {
  constexpr uint32_t everyByte = 0x01010101;
  uint32_t offset = words.size();
  words.resize(offset + count * warpSize, uint32_t(poison) * everyByte);
  twinWords.resize(words.size(), uint32_t(twinPoison) * everyByte);
  return offset;
}

Register RegisterLayout::allocate(unsigned bits) {
  if (bits > 1)
    return {addRows(bits == 64 ? 2 : 1), uint8_t(bits)};
  if (nextPredicate % warpSize == 0)
    nextPredicate = addRows(1);
  twinWords[nextPredicate] = ~words[nextPredicate];
  return {nextPredicate++, 1};
}

Register RegisterLayout::constant(uint64_t value, unsigned bits) {
  auto [entry, isNew] = constants.try_emplace({value, bits});
  if (isNew) {
    entry->second = allocate(bits);
    for (std::vector<uint32_t> *file : {&words, &twinWords})
      for (unsigned lane = 0; lane < warpSize; ++lane)
        RegisterFile(file->data()).setBits(entry->second, lane, value);
  }
  return entry->second;
}

} // namespace fuse::sim
