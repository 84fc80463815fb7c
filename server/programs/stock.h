#pragma once

// The programs of the stock server. Both have per-key scope, and take and give JSON text.

#include <memory>

#include "weir/program.h"

namespace weir {

/// The command {"account":"a","delta":10} gives the new balance, and rejects overdraft and
/// overflow. The query {"account":"a"} gives the balance, which starts at 0.
std::shared_ptr<const Program> balances_program();

/// A key that is absent holds null. The query {"key":"k"} gives the value. The commands:
///
///     {"op":"get","key":"k"}                       gives the value
///     {"op":"put","key":"k","value":V}             gives true
///     {"op":"delete","key":"k"}                    gives whether the key was there
///     {"op":"cas","key":"k","expect":E,"value":V}  gives true; rejected unless the key holds E
std::shared_ptr<const Program> kv_program();

inline Programs stock_programs() { return {balances_program(), kv_program()}; }

}  // namespace weir
