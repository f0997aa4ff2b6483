#include "io/plugin.h"
