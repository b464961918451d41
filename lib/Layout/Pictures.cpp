//===- Pictures.cpp - Who holds each element, as text and as SVG ----------===//

#include "fuse-mlir/Layout/Pictures.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace mlir::fuse;

void mlir::fuse::printDigits(raw_ostream &os, const Layout &layout) {
  os << formatv(
      "{0}: warps {1}, slots per thread {2}, holders per element {3}\n",
      formatShape(layout.getShape()), layout.getNumWarps(),
      layout.getNumSlots(), layout.getReplication());
  static constexpr StringLiteral names[] = {"warp", "lane", "slot"};
  for (const Digit &digit : layout.getDigits()) {
    os << formatv("  {0} / {1,-3} % {2,-3} ", names[int(digit.owner)],
                  digit.weight, digit.size);
    if (digit.isReplicated())
      os << "is replicated\n";
    else if (layout.isTiled())
      os << formatv("steps by {0} along dimension {1}\n", digit.dimStride,
                    digit.dim);
    else
      os << formatv("steps by {0} in row-major order\n", digit.stride);
  }
}

namespace {
/// A layout as rows of cells. A long vector is wrapped.
struct Grid {
  explicit Grid(const Layout &layout)
      : layout(layout), numCells(layout.getNumElements()),
        numColumns(layout.getRank() > 1 ? layout.getShape().back()
                                        : std::min<int64_t>(numCells, 16)),
        numRows(divideCeil(numCells, numColumns)) {}

  std::string getLabel(int64_t cell) const {
    return formatv("{0}:{1}", layout.findThread(cell), layout.findSlot(cell));
  }

  /// The coordinates of the row, or where it starts in a wrapped vector.
  std::string getRowLabel(int64_t row) const {
    if (layout.getRank() <= 1)
      return itostr(row * numColumns);
    ArrayRef<int64_t> outer = layout.getShape().drop_back();
    SmallVector<std::string> coordinates;
    for (auto [size, stride] : zip_equal(outer, getRowMajorStrides(outer)))
      coordinates.push_back(itostr(row / stride % size));
    return join(coordinates, ",");
  }

  /// The widths of the longest labels, which are the last.
  int64_t getLabelWidth() const {
    return std::max(getLabel(numCells - 1).size(), itostr(numColumns).size());
  }
  int64_t getRowLabelWidth() const { return getRowLabel(numRows - 1).size(); }

  const Layout &layout;
  int64_t numCells;
  int64_t numColumns;
  int64_t numRows;
};
} // namespace

void mlir::fuse::printTable(raw_ostream &os, const Layout &layout) {
  static constexpr raw_ostream::Colors colours[] = {
      raw_ostream::BLUE, raw_ostream::YELLOW, raw_ostream::GREEN,
      raw_ostream::MAGENTA};
  Grid grid(layout);
  unsigned width = grid.getLabelWidth() + 1;
  os.indent(grid.getRowLabelWidth() + 1);
  for (int64_t column = 0; column < grid.numColumns; ++column)
    os << right_justify(itostr(column), width);
  for (int64_t cell = 0; cell < grid.numCells; ++cell) {
    if (cell % grid.numColumns == 0)
      os << '\n'
         << right_justify(grid.getRowLabel(cell / grid.numColumns),
                          grid.getRowLabelWidth())
         << ' ';
    int64_t warp = layout.findThread(cell) / kLanesPerWarp;
    os.changeColor(colours[warp % std::size(colours)]);
    os << right_justify(grid.getLabel(cell), width);
    os.resetColor();
  }
  os << '\n';
}

//===----------------------------------------------------------------------===//
// SVG
//===----------------------------------------------------------------------===//

/// In pixels, for an 11-pixel monospaced font.
static constexpr int64_t kCharWidth = 7;
static constexpr int64_t kRowHeight = 18;
static constexpr int64_t kMargin = 12;
/// The title, the legend and the column numbers.
static constexpr int64_t kHeaderHeight = kMargin + 3 * kRowHeight;

/// A hue for each warp, which darkens from the first lane to the last.
static std::string getFill(int64_t thread) {
  static constexpr int hues[][3] = {
      {66, 133, 244}, {245, 150, 30}, {52, 168, 83},  {200, 80, 190},
      {20, 180, 190}, {230, 70, 60},  {150, 160, 30}, {130, 110, 220}};
  std::string fill = "#";
  int64_t percent = 12 + thread % kLanesPerWarp * 3 / 2;
  for (int channel : hues[thread / kLanesPerWarp % std::size(hues)])
    fill += formatv("{0:x-2}", 255 - (255 - channel) * percent / 100).str();
  return fill;
}

static void drawText(raw_ostream &os, int64_t x, int64_t top, StringRef text,
                     StringRef attributes = "") {
  os << formatv(R"(<text x="{0}" y="{1}"{2}>)", x, top + 13, attributes);
  printHTMLEscaped(text, os);
  os << "</text>\n";
}

/// Draws a panel from `left`, and returns its right edge.
static int64_t drawPanel(raw_ostream &os, const Panel &panel, int64_t left) {
  Grid grid(panel.layout);
  std::string legend = "thread:slot";
  if (int64_t copies = panel.layout.getReplication(); copies > 1)
    legend += formatv(", first of {0}", copies).str();
  drawText(os, left, kMargin, panel.title,
           R"( text-anchor="start" font-weight="bold")");
  drawText(os, left, kMargin + kRowHeight, legend,
           R"( text-anchor="start" fill="#666")");

  int64_t width = grid.getLabelWidth() * kCharWidth + 8;
  int64_t start = left + grid.getRowLabelWidth() * kCharWidth + 6;
  for (int64_t column = 0; column < grid.numColumns; ++column)
    drawText(os, start + column * width + width / 2, kHeaderHeight - kRowHeight,
             itostr(column), R"( fill="#666")");
  for (int64_t row = 0; row < grid.numRows; ++row)
    drawText(os, start - 6, kHeaderHeight + row * kRowHeight,
             grid.getRowLabel(row), R"( text-anchor="end" fill="#666")");

  // Neighbours in a row that one thread holds share a box.
  for (int64_t cell = 0, boxEnd = 0; cell < grid.numCells; ++cell) {
    int64_t x = start + cell % grid.numColumns * width;
    int64_t y = kHeaderHeight + cell / grid.numColumns * kRowHeight;
    if (cell == boxEnd) {
      int64_t thread = panel.layout.findThread(cell);
      do
        ++boxEnd;
      while (boxEnd % grid.numColumns && boxEnd < grid.numCells &&
             panel.layout.findThread(boxEnd) == thread);
      os << formatv(R"(<rect x="{0}" y="{1}" width="{2}" height="{3}" )"
                    R"(fill="{4}"/>)",
                    x + 1, y + 1, (boxEnd - cell) * width - 2, kRowHeight - 2,
                    getFill(thread));
    }
    drawText(os, x + width / 2, y, grid.getLabel(cell));
  }
  int64_t textWidth = std::max(panel.title.size(), legend.size()) * kCharWidth;
  return std::max(start + grid.numColumns * width, left + textWidth);
}

void mlir::fuse::printSvg(raw_ostream &os, ArrayRef<Panel> panels) {
  std::string body;
  raw_string_ostream bodyStream(body);
  int64_t left = kMargin, numRows = 0;
  for (const Panel &panel : panels) {
    left = drawPanel(bodyStream, panel, left) + 2 * kMargin;
    numRows = std::max(numRows, Grid(panel.layout).numRows);
  }
  os << formatv(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" )"
                R"(height="{1}" viewBox="0 0 {0} {1}" font-family="monospace" )"
                R"(font-size="11" text-anchor="middle">)"
                "\n"
                R"(<rect width="{0}" height="{1}" fill="white"/>)"
                "\n",
                left - kMargin, kHeaderHeight + numRows * kRowHeight + kMargin)
     << body << "</svg>\n";
}
