//===- ConstantPool.cpp - Weights as an object file -----------------------===//

#include "Library.h"

#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/BinaryFormat/ELF.h"

using namespace mlir;
using namespace mlir::fuse;
namespace elf = llvm::ELF;

constexpr int64_t constantAlignment = 16;

static LogicalResult verifyValue(Location loc, ElementsAttr value,
                                 int64_t bytes) {
  if (isa<DenseIntOrFPElementsAttr>(value))
    return success();
  auto resource = dyn_cast<DenseResourceElementsAttr>(value);
  if (!resource)
    return emitError(loc, "cannot compile a constant that is neither 'dense' "
                          "nor 'dense_resource'");
  DenseResourceElementsHandle handle = resource.getRawHandle();
  if (!handle.getBlob())
    return emitError(loc) << "the file has no data for the resource '"
                          << handle.getKey() << "'";
  if (std::cmp_not_equal(resource.getData().size(), bytes))
    return emitError(loc) << "the resource '" << handle.getKey() << "' has "
                          << resource.getData().size() << " bytes, but "
                          << value.getType() << " takes " << bytes;
  return success();
}

FailureOr<ConstantPool> ConstantPool::take(ModuleOp module) {
  DenseSet<StringRef> used;
  module.walk([&](memref::GetGlobalOp op) { used.insert(op.getName()); });
  ConstantPool pool;
  for (auto global :
       llvm::make_early_inc_range(module.getOps<memref::GlobalOp>())) {
    if (!used.contains(global.getName())) {
      global.erase();
      continue;
    }
    ElementsAttr value = global.getConstantInitValue();
    int64_t bytes =
        value.getNumElements() * getStorageBytes(value.getElementType());
    if (failed(verifyValue(global.getLoc(), value, bytes)))
      return failure();
    pool.constants.push_back(
        {global.getName().str(), value, pool.totalBytes, bytes});
    // The runtime knows a constant by its address, so an empty one needs room.
    pool.totalBytes +=
        llvm::alignTo(std::max<int64_t>(bytes, 1), constantAlignment);
    global.removeInitialValueAttr();
    global.setPublic();
  }
  return pool;
}

static void writeValue(raw_ostream &file, ElementsAttr value) {
  auto write = [&](ArrayRef<char> data) {
    file.write(data.data(), data.size());
  };
  auto dense = dyn_cast<DenseElementsAttr>(value);
  if (!dense) {
    write(cast<DenseResourceElementsAttr>(value).getData());
  } else if (dense.getElementType().isInteger(1)) {
    for (bool bit : dense.getValues<bool>())
      file << char(bit);
  } else {
    for (int64_t n = dense.isSplat() ? dense.size() : 1; n > 0; --n)
      write(dense.getRawData());
  }
}

namespace {
/// All that precedes the data in the file.
struct ObjectHead {
  enum Section : uint16_t { None, Data, Symbols, Names, Stack, NumSections };

  elf::Elf64_Ehdr file;
  elf::Elf64_Shdr sections[NumSections];
  elf::Elf64_Sym symbols[2];
  char names[80];
};
static_assert(sizeof(ObjectHead) % constantAlignment == 0);
} // namespace

static ObjectHead createHead(StringRef model, int64_t dataBytes) {
  ObjectHead head = {};
  std::memcpy(&head.file, model.data(), sizeof(head.file));
  head.file.e_shoff = offsetof(ObjectHead, sections);
  head.file.e_shnum = ObjectHead::NumSections;
  head.file.e_shstrndx = ObjectHead::Names;

  elf::Elf64_Word end = 1;
  auto addName = [&](StringRef name) {
    llvm::copy(name, head.names + end);
    return std::exchange(end, end + name.size() + 1);
  };
  auto addSection = [&](ObjectHead::Section index, StringRef name,
                        elf::Elf64_Word type, size_t offset,
                        size_t size) -> elf::Elf64_Shdr & {
    elf::Elf64_Shdr &section = head.sections[index];
    section.sh_name = addName(name);
    section.sh_type = type;
    section.sh_offset = offset;
    section.sh_size = size;
    return section;
  };

  // Linkers put this section last, where it keeps no code from its data.
  elf::Elf64_Shdr &data = addSection(
      ObjectHead::Data, ".lrodata", elf::SHT_PROGBITS, sizeof(head), dataBytes);
  data.sh_addralign = constantAlignment;
  data.sh_flags = elf::SHF_ALLOC;
  if (head.file.e_machine == elf::EM_X86_64)
    data.sh_flags |= elf::SHF_X86_64_LARGE;

  elf::Elf64_Shdr &table =
      addSection(ObjectHead::Symbols, ".symtab", elf::SHT_SYMTAB,
                 offsetof(ObjectHead, symbols), sizeof(head.symbols));
  table.sh_link = ObjectHead::Names;
  table.sh_info = 1; // The first symbol that is not local.
  table.sh_entsize = sizeof(elf::Elf64_Sym);
  addSection(ObjectHead::Names, ".strtab", elf::SHT_STRTAB,
             offsetof(ObjectHead, names), sizeof(head.names));
  // Without this, the library would ask for an executable stack.
  addSection(ObjectHead::Stack, ".note.GNU-stack", elf::SHT_PROGBITS, 0, 0);

  elf::Elf64_Sym &start = head.symbols[1];
  start.st_name = addName(ConstantPool::symbol);
  start.setBindingAndType(elf::STB_GLOBAL, elf::STT_OBJECT);
  start.st_other = elf::STV_HIDDEN;
  start.st_shndx = ObjectHead::Data;
  start.st_size = dataBytes;
  return head;
}

void ConstantPool::writeObject(raw_ostream &file, StringRef model) const {
  ObjectHead head = createHead(model, totalBytes);
  file.write(reinterpret_cast<const char *>(&head), sizeof(head));
  int64_t written = 0;
  for (const Constant &constant : constants) {
    file.write_zeros(constant.offset - written);
    writeValue(file, constant.value);
    written = constant.offset + constant.bytes;
  }
  file.write_zeros(totalBytes - written);
}
