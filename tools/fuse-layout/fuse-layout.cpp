//===- fuse-layout.cpp - Shows a layout, or the cast between two ----------===//

#include "fuse-mlir/Dialect/TileOps.h"
#include "fuse-mlir/Layout/Pictures.h"
#include "fuse-mlir/Target/Chip.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::fuse;
namespace cl = llvm::cl;

static cl::OptionCategory category("fuse-layout options");
static cl::opt<std::string> tileText(cl::Positional, cl::Required,
                                     cl::desc("TILE"), cl::cat(category));
static cl::list<std::string> layoutTexts(cl::Positional, cl::OneOrMore,
                                         cl::desc("LAYOUT [LAYOUT]"),
                                         cl::cat(category));
static cl::opt<unsigned>
    warps("warps", cl::cat(category),
          cl::desc("The number of warps (default: a tiled layout's, or 4)"));
static cl::opt<unsigned>
    reduceDim("reduce", cl::value_desc("dimension"), cl::cat(category),
              cl::desc("Show what reducing this dimension leaves"));
static cl::opt<std::string> svgPath("svg", cl::value_desc("file"),
                                    cl::desc("Draw the tables into a file"),
                                    cl::cat(category));
static cl::opt<std::string> chipName("chip", cl::init(defaultChipName.str()),
                                     cl::desc("The chip to plan a cast for"),
                                     cl::cat(category));

static constexpr llvm::StringLiteral overview =
    R"(shows who holds each element of a tile, or explains a cast

  TILE is a shape and an element type. A LAYOUT is an attribute as in the IR,
  which may lack "#fuse.", or the name of one of the hardware's layouts.

    fuse-layout 64x8xf32 wgmma
    fuse-layout 64x64xf16 'strided<8>' mma_lhs_16bit_4x1
)";

/// More than the registers of a multiprocessor hold.
static constexpr int64_t kMaxElements = 1 << 18;

static llvm::Expected<RankedTensorType> parseTile(MLIRContext &context) {
  Type type = parseType("tensor<" + tileText + ">", &context);
  if (!type || !isTile(type) || cast<RankedTensorType>(type).getEncoding())
    return llvm::createStringError("'" + tileText +
                                   "' is not a tile such as 64x8xf32");
  auto tile = cast<RankedTensorType>(type);
  if (llvm::errorToBool(verifyTileShape(tile.getShape())) ||
      tile.getNumElements() > kMaxElements)
    return llvm::createStringError("'" + tileText + "' has more than " +
                                   Twine(kMaxElements) + " elements");
  return tile;
}

static llvm::Expected<Attribute> parseLayout(MLIRContext &context,
                                             StringRef text) {
  std::string full = text.str();
  if (!text.starts_with("#"))
    full = text.contains('<') || text == "splat" ? "#fuse." + full
                                                 : "#fuse.tiled<" + full + ">";
  Attribute layout = parseAttribute(full, &context);
  if (!isLayoutAttr(layout))
    return llvm::createStringError("'" + text + "' is not a layout");
  return layout;
}

static int64_t chooseWarps(ArrayRef<Attribute> layouts, RankedTensorType tile) {
  if (warps.getNumOccurrences())
    return warps;
  for (Attribute layout : layouts)
    if (auto tiled = dyn_cast<TiledLayoutAttr>(layout))
      if (auto resolved =
              expectedToOptional(tiled.getTiling().apply(tile.getShape())))
        return resolved->getNumWarps();
  return 4;
}

static llvm::Expected<SmallVector<Panel, 2>> getPanels(RankedTensorType tile) {
  if (layoutTexts.size() > 2)
    return llvm::createStringError("give one layout, or the two of a cast");
  SmallVector<Attribute, 2> layouts;
  for (StringRef text : layoutTexts)
    if (llvm::Error error = parseLayout(*tile.getContext(), text)
                                .moveInto(layouts.emplace_back()))
      return error;
  int64_t numWarps = chooseWarps(layouts, tile);
  if (numWarps < 1 || numWarps > kMaxWarps)
    return llvm::createStringError("--warps must be 1 to 32");

  SmallVector<Panel, 2> panels;
  for (auto [text, attribute] : llvm::zip_equal(layoutTexts, layouts)) {
    llvm::Expected<Layout> layout =
        resolveLayout(attribute, tile.getShape(), numWarps);
    if (!layout)
      return llvm::createStringError(text + ": " +
                                     toString(layout.takeError()));
    panels.push_back({text, *layout});
  }
  return panels;
}

static llvm::Error reduce(Panel &panel) {
  if (reduceDim >= panel.layout.getRank() || !panel.layout.isTiled())
    return llvm::createStringError(
        "--reduce needs a tiled layout, and a dimension below " +
        Twine(panel.layout.getRank()));
  panel = {panel.title + ", reduced along " + std::to_string(reduceDim),
           panel.layout.reduce(reduceDim)};
  return llvm::Error::success();
}

static llvm::Error run(MLIRContext &context) {
  RankedTensorType tile;
  SmallVector<Panel, 2> panels;
  if (llvm::Error error = parseTile(context).moveInto(tile))
    return error;
  if (llvm::Error error = getPanels(tile).moveInto(panels))
    return error;
  for (Panel &panel : panels)
    if (reduceDim.getNumOccurrences())
      if (llvm::Error error = reduce(panel))
        return error;
  const Chip *chip = lookupChipOrError(chipName, UnknownLoc::get(&context));
  if (!chip)
    return llvm::createStringError("--chip names no known chip");
  if (!svgPath.empty())
    if (llvm::Error error = llvm::writeToOutput(svgPath, [&](raw_ostream &os) {
          printSvg(os, panels);
          return llvm::Error::success();
        }))
      return error;

  raw_ostream &os = llvm::outs();
  os.enable_colors(os.has_colors());
  for (const Panel &panel : panels) {
    os << panel.title << " on ";
    printDigits(os, panel.layout);
    os << '\n';
  }
  if (panels.size() == 2)
    explainCast(os, panels[0].layout, panels[1].layout,
                getStorageBytes(tile.getElementType()) * CHAR_BIT,
                {.hasStoreMatrix = chip->has(ChipFeature::StMatrix)});
  else if (svgPath.empty())
    printTable(os, panels[0].layout);
  return llvm::Error::success();
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, overview);
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<FuseDialect>();
  llvm::Error error = run(context);
  if (!error)
    return 0;
  llvm::WithColor::error(llvm::errs(), "fuse-layout")
      << toString(std::move(error)) << '\n';
  return 1;
}
