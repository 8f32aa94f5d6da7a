#pragma once

#define SHUNT_API __attribute__((visibility("default")))
