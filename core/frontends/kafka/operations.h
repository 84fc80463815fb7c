#pragma once

// The bits of Kafka's "authorized operations".

#include <cstdint>

namespace weir::kafka {

inline constexpr std::int32_t kRead = 0x8;
inline constexpr std::int32_t kWrite = 0x10;
inline constexpr std::int32_t kCreate = 0x20;
inline constexpr std::int32_t kDelete = 0x40;
inline constexpr std::int32_t kAlter = 0x80;
inline constexpr std::int32_t kDescribe = 0x100;
inline constexpr std::int32_t kDescribeConfigs = 0x400;
inline constexpr std::int32_t kAlterConfigs = 0x800;
inline constexpr std::int32_t kIdempotentWrite = 0x1000;

}  // namespace weir::kafka
