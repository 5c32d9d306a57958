// Owners of CrossRHI's handles, for C++17. Licensed under MIT or Apache-2.0.
#ifndef CROSSRHI_HPP
#define CROSSRHI_HPP

#include <stdexcept>
#include <utility>

#include "crossrhi.h"

namespace rhi {

// One reference to a handle, or none. A copy is another reference to the same object.
template <class T>
class Handle {
public:
    Handle() noexcept = default;
    // Takes over a reference that the caller has.
    explicit Handle(T *raw) noexcept : raw_(raw) {}
    Handle(const Handle &other) noexcept : raw_(other.raw_) { rhi_retain(raw_); }
    Handle(Handle &&other) noexcept : raw_(other.detach()) {}
    ~Handle() { rhi_release(raw_); }

    Handle &operator=(Handle other) noexcept {
        std::swap(raw_, other.raw_);
        return *this;
    }

    // So that it can be passed to the C functions.
    operator T *() const noexcept { return raw_; }

    // Releases the object, and gives the place for a call's `out`.
    T **out() noexcept {
        rhi_release(detach());
        return &raw_;
    }

    // Hands the reference to the caller.
    [[nodiscard]] T *detach() noexcept { return std::exchange(raw_, nullptr); }

private:
    T *raw_ = nullptr;
};

using Buffer = Handle<RhiBuffer>;
using Device = Handle<RhiDevice>;
using Event = Handle<RhiEvent>;
using Fence = Handle<RhiFence>;
using Handover = Handle<RhiHandover>;
using Image = Handle<RhiImage>;
using Kernel = Handle<RhiKernel>;
using List = Handle<RhiList>;
using Mapping = Handle<RhiMapping>;
using Mirror = Handle<RhiMirror>;
using Plan = Handle<RhiPlan>;
using Registration = Handle<RhiRegistration>;
using ResourceSet = Handle<RhiResourceSet>;
using Sampler = Handle<RhiSampler>;
using Stream = Handle<RhiStream>;
using Ticket = Handle<RhiTicket>;

// A descriptor whose fields have their defaults.
template <class T>
constexpr T desc() noexcept {
    T value{};
    value.struct_size = sizeof(T);
    return value;
}

// The bytes of a buffer from `offset` on.
constexpr RhiSlice slice(const RhiBuffer *buffer, uint64_t offset = 0, uint64_t size = RHI_WHOLE_SIZE) noexcept {
    return {buffer, offset, size};
}

// Engines that are built without exceptions test the statuses themselves.
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
// A failed call's status and message.
class Error : public std::runtime_error {
public:
    explicit Error(RhiStatus failure) : std::runtime_error(rhi_error_message()), status(failure) {}
    RhiStatus status;
};

inline void check(RhiStatus status) {
    if (status != RHI_STATUS_OK) throw Error(status);
}
#endif

}  // namespace rhi

#endif  // CROSSRHI_HPP
