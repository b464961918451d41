//===- Console.cpp - What fuse-compile shows while it works ---------------===//

#include "Console.h"

#include "llvm/Support/SourceMgr.h"

#include <condition_variable>

using namespace mlir;
using namespace mlir::fuse;
using namespace std::chrono_literals;

constexpr llvm::StringLiteral clearLine = "\r\033[K";

ProgressLine::ProgressLine() {
  const char *terminal = std::getenv("TERM");
  if (llvm::errs().is_displayed() && StringRef(terminal) != "dumb")
    painter = std::jthread([this](const std::stop_token &stop) { draw(stop); });
}

ProgressLine::~ProgressLine() {
  painter = {};
  interrupt([] {});
}

void ProgressLine::setActivity(StringRef text) {
  std::scoped_lock lock(mutex);
  activity = text;
}

void ProgressLine::interrupt(function_ref<void()> print) {
  std::scoped_lock lock(mutex);
  if (std::exchange(isShown, false))
    llvm::errs() << clearLine;
  print();
}

void ProgressLine::draw(const std::stop_token &stop) {
  auto start = std::chrono::steady_clock::now();
  std::condition_variable_any sleep;
  std::unique_lock lock(mutex);
  for (auto pause = 500ms; !sleep.wait_for(
           lock, stop, pause, [&] { return stop.stop_requested(); });
       pause = 100ms) {
    if (activity.empty())
      continue;
    int64_t seconds = (std::chrono::steady_clock::now() - start) / 1s;
    llvm::errs() << (clearLine + "fuse-compile: " + activity + " (" +
                     Twine(seconds) + " s)")
                        .str();
    isShown = true;
  }
}

void fuse::printError(const Twine &message) {
  llvm::errs() << "fuse-compile: error: " << message << "\n";
}

/// A line that holds weights may be gigabytes long.
static void printUnlessHuge(const llvm::SMDiagnostic &diagnostic, void *) {
  constexpr size_t longestLine = 2000;
  if (diagnostic.getLineContents().size() <= longestLine)
    return diagnostic.print(/*ProgName=*/nullptr, llvm::errs());
  std::string place =
      (diagnostic.getFilename() + ":" + Twine(diagnostic.getLineNo()) + ":" +
       Twine(diagnostic.getColumnNo() + 1))
          .str();
  llvm::SMDiagnostic(place, diagnostic.getKind(), diagnostic.getMessage())
      .print(/*ProgName=*/nullptr, llvm::errs());
}

DiagnosticPrinter::DiagnosticPrinter(llvm::SourceMgr &sources,
                                     MLIRContext &context,
                                     ProgressLine &progress, bool showsRemarks)
    : SourceMgrDiagnosticHandler(sources, &context) {
  sources.setDiagHandler(printUnlessHuge);
  setHandler([this, &progress, showsRemarks](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Remark && !showsRemarks)
      return;
    progress.interrupt([&] {
      if (diagnostic.getSeverity() == DiagnosticSeverity::Error &&
          isa<UnknownLoc>(diagnostic.getLocation()) &&
          diagnostic.getNotes().empty())
        printError(diagnostic.str());
      else
        emitDiagnostic(diagnostic);
    });
  });
}
