// Convolution and RGB-to-gray conversion. Every call is safe from many threads.
#pragma once

#include "faltung/conv2d.h"
#include "faltung/convolve.h"
#include "faltung/error.h"
#include "faltung/filter.h"
#include "faltung/gray.h"
#include "faltung/half.h"
#include "faltung/interrupt.h"
#include "faltung/machine.h"
#include "faltung/options.h"
#include "faltung/plan.h"
#include "faltung/resources.h"
#include "faltung/result_cache.h"
#include "faltung/threads.h"
#include "faltung/tuning.h"
#include "faltung/view.h"
