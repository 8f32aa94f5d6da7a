/* The boundary between shunt and a device backend. It is plain C.
 *
 * A plugin is a shared library that exports `shunt_plugin_entry`. It is never unloaded. Structs that begin
 * with `size` grow only at their end, and neither side touches a member past the size that the other gave.
 *
 * Threads. Unless its comment says otherwise, a function may be called from any thread, and at the same time
 * as any other. One queue or event is used by one thread at a time, though not always by the same one. None
 * is called in a child forked after the plugin was loaded.
 *
 * Processes. For an unchanged program, the plugin is loaded in a process of its own. That may be killed at
 * any time, and the plugin loaded again in another.
 *
 * Ownership. What a pointer argument points to belongs to the caller and lasts only for the call. A handle
 * that a call gives out belongs to shunt until it passes it to the matching function that frees it. A call
 * that fails gives out nothing.
 *
 * Failure. After SHUNT_FAILED, or a silence longer than SHUNT_TIMEOUT, a device gets no more calls until it
 * is reset. Then all that it made is freed and it is closed, unless it is still at work, and it is
 * opened anew. docs/plugins.md is the tutorial. */
#ifndef SHUNT_PLUGIN_H
#define SHUNT_PLUGIN_H

#include <shunt/kernel.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only if a plugin built against an older header could no longer work. */
#define SHUNT_ABI_MAJOR 1

typedef int32_t shunt_status;
enum {
  SHUNT_OK = 0,
  SHUNT_FAILED = 1,        /* the device is not to be used again */
  SHUNT_OUT_OF_MEMORY = 2, /* the device still works */
  SHUNT_BAD_KERNEL = 3     /* this kernel cannot be compiled or run; the device still works */
};

/* A call that fails writes the cause here, ended by a zero. */
typedef struct shunt_message {
  char text[1024];
} shunt_message;

typedef struct shunt_device shunt_device;
typedef struct shunt_queue shunt_queue;
typedef struct shunt_event shunt_event;

enum { SHUNT_LOG_ERROR = 1, SHUNT_LOG_WARNING = 2, SHUNT_LOG_INFO = 3, SHUNT_LOG_DEBUG = 4 };

/* All that decides the bytes of a compiled kernel. No member is null. */
typedef struct shunt_cache_key {
  size_t size;
  const char* source;
  const char* options;
  const char* target;
  const char* compiler;
} shunt_cache_key;

/* What shunt does for a plugin. The table lasts as long as the process. */
typedef struct shunt_host {
  size_t size;
  int32_t abi_major;
  /* Any thread may call these. Each copies what it needs before it returns. */
  void (*log)(int32_t level, const char* message);
  /* Calls `receive` once, before it returns, if an undamaged entry exists. The bytes last for that call. */
  void (*cache_load)(const shunt_cache_key* key,
                     void (*receive)(void* context, const void* data, size_t bytes), void* context);
  /* Stores the bytes if it can. */
  void (*cache_store)(const shunt_cache_key* key, const void* data, size_t bytes);

  /* Look at `size` before you use these. Any thread may call them.
   *
   * What the job may use of the host, which a container or a batch system may limit. */
  int32_t (*usable_cores)(void);
  uint64_t (*usable_memory_bytes)(void);
  /* Calls `make` on this thread. The threads that it makes take none of the program's signals, run on all the
   * job's cores, and do not keep the program alive. */
  void (*make_threads)(void (*make)(void* context), void* context);
} shunt_host;

enum {
  SHUNT_DEVICE_FLOAT64 = 1,
  SHUNT_DEVICE_FLOAT16 = 2,
  SHUNT_DEVICE_BFLOAT16 = 4,
  SHUNT_DEVICE_IS_HOST_CPU = 8,   /* it runs on the cores that shunt already uses */
  SHUNT_DEVICE_PORTABLE_API = 16, /* if another plugin shows the same `address`, use that one */
  /* No command for a queue, and no poll, waits for the device, unless it launches a LAPACK routine, and nor
   * does `prepare` if it may not be slow. shunt then makes those calls on the program's own thread, which
   * saves microseconds. It makes all others on a thread that it can leave behind. */
  SHUNT_DEVICE_NEVER_WAITS = 32
};

/* shunt sets `size` and zeroes the rest. Text is ASCII and ends with a zero. */
typedef struct shunt_device_info {
  size_t size;
  char name[128];
  char driver[128];
  char capability[32]; /* the version of the instruction set or API, such as "9.0" */
  char address[64];    /* where the hardware is, such as "0000:3b:00" for PCI; empty if unknown */
  uint64_t memory_bytes;
  uint32_t compute_units;
  uint32_t flags;
  /* Limits, each 0 for none. shunt keeps to them, so `supports` need not look at them: it cuts and pads a
   * gemm to suit, streams what it can through smaller buffers, and runs the rest elsewhere. The last two
   * apply to every operation but fused programs. */
  uint64_t largest_buffer_bytes;
  uint64_t largest_extent;  /* of any axis of a tensor */
  uint64_t alignment_bytes; /* a power of two: from the start of a buffer to each tensor, and to each column
                             * of a BLAS or LAPACK matrix */
} shunt_device_info;

/* `rows` runs of `row_bytes`. Each pitch is the distance in bytes from one run to the next. */
typedef struct shunt_copy {
  size_t size;
  void* host; /* lies in memory from `allocate_pinned`, and stays valid until the copy is done */
  shunt_buffer* buffer;
  uint64_t buffer_offset;
  uint64_t row_bytes;
  uint64_t rows;
  uint64_t host_pitch;
  uint64_t buffer_pitch;
} shunt_copy;

/* How one of a plugin's devices reads another. shunt sets `size` and zeroes the rest. */
typedef struct shunt_link_info {
  size_t size;
  char kind[32];           /* such as "NVLink" or "PCIe"; ASCII, ended by a zero */
  int32_t has_peer_access; /* if it is 0, data goes through the host */
} shunt_link_info;

/* Rows as in shunt_copy, from a buffer of `source_device` to one of the queue's device. The two buffers
 * differ.
 */
typedef struct shunt_peer_copy {
  size_t size;
  shunt_device* source_device;
  shunt_buffer* source; /* no command that writes it is still to run */
  shunt_buffer* target;
  uint64_t source_offset;
  uint64_t target_offset;
  uint64_t row_bytes;
  uint64_t rows;
  uint64_t source_pitch;
  uint64_t target_pitch;
} shunt_peer_copy;

/* Device memory for another library of the program's. shunt sets `size` and zeroes the rest. */
typedef struct shunt_export {
  size_t size;
  void* address;
  /* Frees it once the other library's work on it has ended. Any thread, even after the device's `close`. */
  void (*release)(void* context);
  void* context;
} shunt_export;

typedef int32_t shunt_readiness;
enum {
  SHUNT_NOT_READY = 0, /* it needs slow work, which was not allowed */
  SHUNT_READY = 1,
  SHUNT_JUST_COMPILED = 2 /* ready, and this call ran a compiler */
};

/* A number that users give an operation by name. It is the kernel's scalar of the same index. */
typedef struct shunt_attribute {
  const char* name;
  int32_t is_real; /* 1: the scalar's `real`; 0: its `integer` */
  int32_t is_required;
  shunt_scalar otherwise; /* its value if it is left out */
} shunt_attribute;

/* An operation that a plugin brings, and that users call by name. It lasts as long as the process.
 *
 * Its kernels have tensors of any rank and of any type that arrays hold, which are dense and row-major, and
 * not empty. No output overlaps an input. The functions need no driver and no device, keep nothing that they
 * are given, and may be called from any threads at once, and in a forked child too. */
typedef struct shunt_operation {
  size_t size;
  const char* name; /* up to 19 lower-case letters, digits and '_'; not that of one of shunt's */
  int32_t input_count;
  int32_t output_count;
  const shunt_attribute* attributes;
  int32_t attribute_count;

  /* The shape rule. The kernel has its inputs, with null buffers, and its scalars. Sets the dtype, rank and
   * shape of each of the `outputs`, or fails with a message for the user. */
  shunt_status (*shape)(const shunt_kernel* kernel, shunt_tensor* outputs, shunt_message* message);
  /* The cost: about how many additions and multiplications it takes. The buffers are null. */
  double (*flops)(const shunt_kernel* kernel);
  /* Describes sample inputs: sets the dtype, rank and shape of each, and the scalars, which start as their
   * `otherwise`. The largest input has about `elements`. Variants count from 0, and should cover each type
   * and attribute; returns 0 past the last. shunt fills the inputs with small numbers of either sign. */
  int32_t (*sample)(int32_t variant, int64_t elements, shunt_tensor* inputs, shunt_scalar* scalars);
  /* Computes it on the host before it returns. Each buffer is the address of host memory. This is the
   * reference for `shunt check`, and what runs where no device is faster or one has failed. */
  shunt_status (*run_on_host)(const shunt_kernel* kernel, shunt_message* message);
} shunt_operation;

typedef struct shunt_plugin {
  size_t size;
  int32_t abi_major;
  const char* name; /* lower-case letters, digits, '_' and '-'; devices are called name:0, name:1, ... */
  const char* version;

  /* Writes text, ended by a zero, that changes when the hardware or the driver does. Must be fast, start no
   * driver and no thread, and leave out the host's name. Fails if the plugin can already tell that it has no
   * driver. Any thread. */
  shunt_status (*fingerprint)(char* text, size_t capacity, shunt_message* message);

  /* May start the driver. It succeeds before any of the functions below is called. One thread at a time. */
  shunt_status (*count_devices)(int32_t* count, shunt_message* message);
  /* Fills in shunt's `info`, as far as its size goes. Any thread. */
  shunt_status (*describe)(int32_t index, shunt_device_info* info, shunt_message* message);
  /* shunt owns the device until `close`. One thread at a time for each index. */
  shunt_status (*open)(int32_t index, shunt_device** device, shunt_message* message);
  /* Comes after all that was made on the device has been freed, and beside no other call for it. A program
   * may exit without it. */
  void (*close)(shunt_device* device);

  /* Nonzero if the device can run the kernel, and any tile of it. Must be fast, and must not wait for the
   * device. The kernel's buffers are null. Any thread. */
  int32_t (*supports)(shunt_device* device, const shunt_kernel* kernel);

  /* `bytes` is not 0. shunt owns the buffer until `release`, and expects nothing of its contents. Any thread.
   */
  shunt_status (*allocate)(shunt_device* device, uint64_t bytes, shunt_buffer** buffer,
                           shunt_message* message);
  /* No command that uses the buffer is still to run. Any thread. */
  void (*release)(shunt_device* device, shunt_buffer* buffer);

  /* The commands of one queue run in order. Those of different queues may overlap. shunt owns the queue until
   * `destroy_queue`. Any thread. */
  shunt_status (*create_queue)(shunt_device* device, shunt_queue** queue, shunt_message* message);
  /* Its commands have ended, or the device has failed. Once this returns, none of them may run. */
  void (*destroy_queue)(shunt_queue* queue);
  /* shunt owns the event until `destroy_event`. Any thread. */
  shunt_status (*create_event)(shunt_device* device, shunt_event** event, shunt_message* message);
  /* The event is done or was never recorded, or the device has failed. */
  void (*destroy_event)(shunt_event* event);

  /* The calling thread has the queue and the event to itself in these three, and the plugin keeps neither.
   *
   * The event is done once all that is now in the queue is. An event may be recorded again. */
  shunt_status (*record)(shunt_queue* queue, shunt_event* event, shunt_message* message);
  /* Later commands of the queue wait for the event as it is recorded now. Does not block. */
  shunt_status (*wait)(shunt_queue* queue, shunt_event* event, shunt_message* message);
  /* Does not block. Fails if a command before the event failed. Polling alone must lead to `done`. */
  shunt_status (*poll)(shunt_event* event, int32_t* done, shunt_message* message);

  /* The calling thread has the queue to itself in these three. They may return before the work is done, and
   * must then have copied what they need of `copy` or `kernel`. The buffers and the host memory that those
   * name stay valid until the work is done. A kernel that the device does not support is SHUNT_BAD_KERNEL. */
  shunt_status (*upload)(shunt_queue* queue, const shunt_copy* copy, shunt_message* message);
  shunt_status (*download)(shunt_queue* queue, const shunt_copy* copy, shunt_message* message);
  shunt_status (*launch)(shunt_queue* queue, const shunt_kernel* kernel, shunt_message* message);

  /* The members from here on may be null or left out. */

  /* Does the one-off work for a supported kernel, and for others that differ only in their extents, offsets
   * and scalars. Slow work, such as compiling or loading a large library, is done only if `may_be_slow`.
   * The kernel's buffers are null. `launch` must work without it. Any thread; the plugin owns what it makes.
   */
  shunt_status (*prepare)(shunt_device* device, const shunt_kernel* kernel, int32_t may_be_slow,
                          shunt_readiness* readiness, shunt_message* message);

  /* Host memory that the device copies at full speed. Without this pair, shunt uses ordinary memory.
   * shunt owns it until `release_pinned`, by when no copy uses it. Any thread. */
  shunt_status (*allocate_pinned)(shunt_device* device, uint64_t bytes, void** memory,
                                  shunt_message* message);
  void (*release_pinned)(shunt_device* device, void* memory);

  /* The SHUNT_PROGRAM_VERSION that the plugin knows. It is never shown a program of a later one. */
  int32_t program_version;

  /* For a profiler. These enclose one thread's commands for a piece of work, and nest. Give both or neither.
   */
  void (*begin_range)(const char* name);
  void (*end_range)(void);

  /* Takes one of the user's SHUNT_PLUGIN_OPTIONS for this plugin; `name` is in lower case. Copy what you
   * keep. All come from one thread, before any other function is called. Fail for a name or a value that is
   * wrong: the plugin is then skipped, with your message. The options count as a part of the fingerprint. */
  shunt_status (*set_option)(const char* name, const char* value, shunt_message* message);

  /* The operations that the plugin brings. A device gets those that its `supports` accepts. */
  const shunt_operation* const* operations;
  int32_t operation_count;

  /* Peer links. Give both or neither.
   *
   * Fills in shunt's `info`, as far as its size goes, for two different devices. Any thread. */
  shunt_status (*describe_link)(int32_t from, int32_t to, shunt_link_info* info, shunt_message* message);
  /* Like `upload`. The source is a device to which this one has peer access, or if there is any such, this
   * one itself. Once the queue's device has failed, the source may be freed even though the copy has not run.
   */
  shunt_status (*copy_from_peer)(shunt_queue* queue, const shunt_peer_copy* copy, shunt_message* message);

  /* For a plugin with `allocate_pinned`. Give both or neither. Any thread.
   *
   * Lets whole pages that shunt shares with the program serve as if they came from `allocate_pinned`, and
   * sets `is_registered`. If that stays 0, or without this pair, a device process copies all data once more.
   */
  shunt_status (*register_pinned)(shunt_device* device, void* memory, uint64_t bytes, int32_t* is_registered,
                                  shunt_message* message);
  /* No copy uses the memory any more. */
  void (*unregister_pinned)(shunt_device* device, void* memory);

  /* For DLPack. Its number for this kind of device, where its device ids are this plugin's indices; or 0.
   * With a number, give both functions. Each copies from the start of a buffer or to it, on the device, and
   * is done when it returns. No command that writes the buffer is still to run. Any thread. */
  int32_t dlpack_type;
  shunt_status (*export_copy)(shunt_device* device, shunt_buffer* buffer, uint64_t bytes, shunt_export* copy,
                              shunt_message* message);
  /* Follows the work that is in the driver's default queue. A wrong address is SHUNT_BAD_KERNEL. */
  shunt_status (*import_copy)(shunt_device* device, const void* address, shunt_buffer* buffer, uint64_t bytes,
                              shunt_message* message);
} shunt_plugin;

#define SHUNT_PLUGIN_MINIMUM_SIZE offsetof(shunt_plugin, prepare)

/* Returns a table that lasts as long as the process. Must not start a driver, and may be called again. */
__attribute__((visibility("default"))) const shunt_plugin* shunt_plugin_entry(const shunt_host* host);

#ifdef __cplusplus
}
#endif

#endif
