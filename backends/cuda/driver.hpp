#pragma once

#include <cuda.h>

#include <shunt/plugin_kit.hpp>

namespace shunt::cuda {

plugin::Library open_driver_library();

struct Driver {
  plugin::Library library = open_driver_library();
  SHUNT_IMPORT(library, cuInit);
  SHUNT_IMPORT(library, cuGetErrorString);
  SHUNT_IMPORT(library, cuDriverGetVersion);
  SHUNT_IMPORT(library, cuDeviceGetCount);
  SHUNT_IMPORT(library, cuDeviceGet);
  SHUNT_IMPORT(library, cuDeviceGetName);
  SHUNT_IMPORT(library, cuDeviceGetAttribute);
  SHUNT_IMPORT(library, cuDeviceTotalMem);
  SHUNT_IMPORT(library, cuDeviceGetP2PAttribute);
  SHUNT_IMPORT(library, cuDevicePrimaryCtxRetain);
  SHUNT_IMPORT(library, cuDevicePrimaryCtxRelease);
  SHUNT_IMPORT(library, cuCtxPushCurrent);
  SHUNT_IMPORT(library, cuCtxPopCurrent);
  SHUNT_IMPORT(library, cuCtxEnablePeerAccess);
  SHUNT_IMPORT(library, cuMemAlloc);
  SHUNT_IMPORT(library, cuMemFree);
  SHUNT_IMPORT(library, cuMemHostAlloc);
  SHUNT_IMPORT(library, cuMemFreeHost);
  SHUNT_IMPORT(library, cuMemHostRegister);
  SHUNT_IMPORT(library, cuMemHostUnregister);
  SHUNT_IMPORT(library, cuMemcpyHtoDAsync);
  SHUNT_IMPORT(library, cuMemcpyDtoHAsync);
  SHUNT_IMPORT(library, cuMemcpyDtoDAsync);
  SHUNT_IMPORT(library, cuMemcpy2DAsync);
  SHUNT_IMPORT(library, cuMemcpyPeerAsync);
  SHUNT_IMPORT(library, cuMemcpy3DPeerAsync);
  SHUNT_IMPORT(library, cuMemsetD32Async);
  SHUNT_IMPORT(library, cuMemsetD2D8Async);
  SHUNT_IMPORT(library, cuMemsetD2D32Async);
  SHUNT_IMPORT(library, cuStreamCreate);
  SHUNT_IMPORT(library, cuStreamDestroy);
  SHUNT_IMPORT(library, cuStreamSynchronize);
  SHUNT_IMPORT(library, cuStreamWaitEvent);
  SHUNT_IMPORT(library, cuEventCreate);
  SHUNT_IMPORT(library, cuEventDestroy);
  SHUNT_IMPORT(library, cuEventRecord);
  SHUNT_IMPORT(library, cuEventQuery);
  SHUNT_IMPORT(library, cuModuleLoadData);
  SHUNT_IMPORT(library, cuModuleUnload);
  SHUNT_IMPORT(library, cuModuleGetFunction);
  SHUNT_IMPORT(library, cuLaunchKernel);
  SHUNT_IMPORT(library, cuGraphCreate);
  SHUNT_IMPORT(library, cuGraphDestroy);
  SHUNT_IMPORT(library, cuGraphAddKernelNode);
  SHUNT_IMPORT(library, cuGraphInstantiate);
  SHUNT_IMPORT(library, cuGraphExecDestroy);
  SHUNT_IMPORT(library, cuGraphExecKernelNodeSetParams);
  SHUNT_IMPORT(library, cuGraphLaunch);
};

/// Loads the library, which does not yet start the driver.
const Driver& driver();

/// Throws a Failure that says what could not be done: "cannot <action>: <cause>".
void check(CUresult result, const char* action);

CUdevice card_at(int index);
int attribute_of(CUdevice card, CUdevice_attribute attribute);
/// 90 for 9.0.
int capability_of(CUdevice card);

/// The card's primary context, which the program may be using too.
class Context {
 public:
  explicit Context(CUdevice card);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  [[nodiscard]] CUcontext handle() const { return handle_; }
  /// No other has it. A handle may come back after a reset, without what was set up in it.
  [[nodiscard]] uint64_t serial() const { return serial_; }

  /// Makes the context current for a scope, and then gives the thread its own back. If that fails, so does
  /// the call that follows, which reports it.
  class Scope {
   public:
    explicit Scope(const Context& context)
        : pushed_(driver().cuCtxPushCurrent(context.handle_) == CUDA_SUCCESS) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      CUcontext popped = nullptr;
      if (pushed_) driver().cuCtxPopCurrent(&popped);
    }

   private:
    bool pushed_;
  };

 private:
  CUdevice card_;
  uint64_t serial_;
  CUcontext handle_ = nullptr;
};

}  // namespace shunt::cuda
