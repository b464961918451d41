//===- StreamApi.cpp - Streams and events ---------------------------------===//
//
// Work runs when it is submitted, which is one of the orders that any use of
// streams allows. So there is never anything to wait for.
//
//===----------------------------------------------------------------------===//

#include "Driver/Context.h"

using namespace fuse::sim;

static CUresult checkStream(CUstream stream) {
  return withContext([&](Context &context) { context.checkStream(stream); });
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  return withContext([&](Context &context) {
    CUstream &result = output(stream);
    result = reinterpret_cast<CUstream>(
        &context.streams.emplace_back(Stream{flags}));
  });
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int) {
  return cuStreamCreate(stream, flags);
}

CUresult cuStreamDestroy(CUstream stream) {
  return withContext([&](Context &context) {
    context.streams.erase(findHandle(context.streams, stream, "stream"));
  });
}

CUresult cuStreamSynchronize(CUstream stream) { return checkStream(stream); }
CUresult cuStreamQuery(CUstream stream) { return checkStream(stream); }

CUresult cuStreamGetCtx(CUstream stream, CUcontext *owner) {
  return withContext([&](Context &context) {
    context.checkStream(stream);
    output(owner) = reinterpret_cast<CUcontext>(&context);
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  return withContext([&](Context &context) {
    context.checkStream(stream);
    output(status) = CU_STREAM_CAPTURE_STATUS_NONE;
  });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  return withContext([&](Context &context) {
    context.checkStream(stream);
    findHandle(context.events, event, "event");
  });
}

CUresult cuEventCreate(CUevent *event, unsigned) {
  return withContext([&](Context &context) {
    CUevent &result = output(event);
    result = reinterpret_cast<CUevent>(&context.events.emplace_back());
  });
}

CUresult cuEventDestroy(CUevent event) {
  return withContext([&](Context &context) {
    context.events.erase(findHandle(context.events, event, "event"));
  });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return withContext([&](Context &context) {
    context.checkStream(stream);
    findHandle(context.events, event, "event")->time =
        std::chrono::steady_clock::now();
  });
}

CUresult cuEventQuery(CUevent event) {
  return cuStreamWaitEvent(nullptr, event, 0);
}
CUresult cuEventSynchronize(CUevent event) { return cuEventQuery(event); }

/// This is the time that the simulation took, and no estimate of a GPU's.
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  return withContext([&](Context &context) {
    auto from = findHandle(context.events, start, "event")->time;
    auto to = findHandle(context.events, end, "event")->time;
    if (!from || !to)
      fail(CUDA_ERROR_INVALID_HANDLE, "an event has not been recorded");
    output(milliseconds) =
        std::chrono::duration<float, std::milli>(*to - *from).count();
  });
}
