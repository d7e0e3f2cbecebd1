// Streams and graphs. Queued work waits for its own stream to be synchronised, so code that reads a
// result too early, or queues on the wrong stream, gets a wrong answer.
#include <algorithm>
#include <chrono>
#include <list>
#include <utility>
#include <vector>

#include "internals.h"

namespace emulator {

struct Graph {
  std::vector<std::function<cudaError_t()>> work;

  cudaError_t run() const {
    for (const auto& step : work) {
      if (const cudaError_t status = step(); status != cudaSuccess) return status;
    }
    return cudaSuccess;
  }
};

struct Event {
  std::chrono::steady_clock::time_point time;
};

struct Stream {
  Graph queued;
  Graph* capture = nullptr;
};

namespace {

// The first is the default stream.
std::list<Stream>& streams() {
  static std::list<Stream> all(1);
  return all;
}

Stream& resolve(Stream* stream) { return stream == nullptr ? streams().front() : *stream; }

}  // namespace

bool is_capturing() {
  return std::any_of(streams().begin(), streams().end(),
                     [](const Stream& stream) { return stream.capture != nullptr; });
}

cudaError_t enqueue(Stream* stream, std::function<cudaError_t()> work) {
  Stream& target = resolve(stream);
  (target.capture != nullptr ? *target.capture : target.queued).work.push_back(std::move(work));
  return cudaSuccess;
}

cudaError_t synchronise_all() {
  for (Stream& stream : streams()) {
    if (const cudaError_t status = cudaStreamSynchronize(&stream); status != cudaSuccess)
      return status;
  }
  return cudaSuccess;
}

}  // namespace emulator

using emulator::Graph;
using emulator::resolve;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = &emulator::streams().emplace_back();
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  *event = new emulator::Event();
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return emulator::enqueue(stream, [event] {
    event->time = std::chrono::steady_clock::now();
    return cudaSuccess;
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  *milliseconds = std::chrono::duration<float, std::milli>(end->time - start->time).count();
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const cudaError_t status = cudaStreamSynchronize(stream);
  emulator::streams().remove_if([&](const emulator::Stream& each) { return &each == stream; });
  return status;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (emulator::is_capturing())
    return emulator::fail(cudaErrorStreamCaptureUnsupported, "synchronisation during a capture");
  return std::exchange(resolve(stream).queued, {}).run();
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  resolve(stream).capture = new Graph();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = std::exchange(resolve(stream).capture, nullptr);
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  *executable = new Graph(*graph);
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return emulator::enqueue(stream, [copy = *executable] { return copy.run(); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return cudaGraphDestroy(executable);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}
