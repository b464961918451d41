//===- Printing.h - Printing for FileCheck ------------------------*- C -*-===//

#ifndef FUSE_TEST_CAPI_PRINTING_H
#define FUSE_TEST_CAPI_PRINTING_H

#include "mlir-c/Diagnostics.h"

#include <stdio.h>

static inline MlirStringRef text(const char *string) {
  return mlirStringRefCreateFromCString(string);
}

static inline void print(MlirStringRef piece, void *file) {
  fwrite(piece.data, 1, piece.length, file);
}

static inline MlirLogicalResult printDiagnostic(MlirDiagnostic diagnostic,
                                                void *file) {
  mlirLocationPrint(mlirDiagnosticGetLocation(diagnostic), print, file);
  fputs(" ", file);
  mlirDiagnosticPrint(diagnostic, print, file);
  fputs("\n", file);
  for (intptr_t i = 0; i < mlirDiagnosticGetNumNotes(diagnostic); ++i)
    printDiagnostic(mlirDiagnosticGetNote(diagnostic, i), file);
  return mlirLogicalResultSuccess();
}

#endif // FUSE_TEST_CAPI_PRINTING_H
