// A stand-in for TensorRT's libraries, under NVIDIA's real Python bindings. It makes no builder, and builds nothing.
//
// The call_* functions play the library's part in a callback. Each class has the virtual functions of NVIDIA's
// interface in their order, which is all that a call needs.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

struct Logger {
    virtual void log(int32_t severity, char const* message) = 0;
};

struct Versioned {
    virtual void language() = 0;
    virtual void info() = 0;
    virtual ~Versioned() = default;
};

struct VersionedLogger : Versioned {  // In release 11
    virtual void log(int32_t severity, char const* message) = 0;
};

struct ErrorRecorder : Versioned {
    virtual int32_t count() = 0;
    virtual int32_t code(int32_t index) = 0;
    virtual char const* description(int32_t index) = 0;
    virtual bool overflowed() = 0;
    virtual void clear() = 0;
    virtual bool report(int32_t code, char const* description) = 0;
};

struct StreamWriter : Versioned {
    virtual int64_t write(void const* data, int64_t size) = 0;
};

struct Dims {
    int32_t rank;
    int64_t sizes[8];
};

struct OutputAllocator : Versioned {
    virtual void* reallocate(char const* name, void* memory, uint64_t size, uint64_t alignment) = 0;
    virtual void* reallocateAsync(char const* name, void* memory, uint64_t size, uint64_t alignment, void* stream) = 0;
    virtual void notifyShape(char const* name, Dims const& shape) = 0;
};

extern "C" {

void* createInferBuilder_INTERNAL(void* logger, int32_t version) {
    char const* visible = getenv("CUDA_VISIBLE_DEVICES");
    char message[256];
    snprintf(message, sizeof message, "The stand-in builds nothing. It was shown %s.", visible ? visible : "every GPU");
    if (version >= 110000) static_cast<VersionedLogger*>(logger)->log(1, message);
    else static_cast<Logger*>(logger)->log(1, message);
    return nullptr;
}

#define NOTHING(name) void* name() { return nullptr; }
NOTHING(createInferRefitter_INTERNAL)
NOTHING(createInferRuntime_INTERNAL)
NOTHING(createNvOnnxParser_INTERNAL)
NOTHING(createNvOnnxParserRefitter_INTERNAL)
NOTHING(getBuilderPluginRegistry)
NOTHING(getNvOnnxParserVersion)
NOTHING(getPluginRegistry)
NOTHING(initLibNvInferPlugins)

bool call_report(ErrorRecorder* recorder, int32_t code, char const* text) { return recorder->report(code, text); }
int32_t call_count(ErrorRecorder* recorder) { return recorder->count(); }
int32_t call_code(ErrorRecorder* recorder, int32_t index) { return recorder->code(index); }
bool call_overflowed(ErrorRecorder* recorder) { return recorder->overflowed(); }
void call_clear(ErrorRecorder* recorder) { recorder->clear(); }
int64_t call_write(StreamWriter* writer, char const* data, int64_t size) { return writer->write(data, size); }

void* call_allocate(OutputAllocator* allocator, char const* name, int64_t rows, int64_t columns) {
    void* memory = allocator->reallocateAsync(name, nullptr, rows * columns * 4, 256, nullptr);
    allocator->notifyShape(name, Dims{2, {rows, columns}});
    return memory;
}
}
