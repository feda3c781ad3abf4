// SPDX-License-Identifier: GPL-2.0-only
/* Two devfreq devices with no hardware behind them, under the kernel's own governor. The GPU has
 * its cooling too. */
#include <linux/devfreq.h>
#include <linux/devfreq_cooling.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/pm_opp.h>
#include <linux/pm_qos.h>
#include <linux/slab.h>

static const unsigned long levels_hz[] = {306000000, 510000000, 624750000, 918000000};
static unsigned long clock_hz = 306000000, load_percent, changes;
module_param(clock_hz, ulong, 0444);
module_param(load_percent, ulong, 0644);
module_param(changes, ulong, 0644);

static unsigned long memory_hz = 306000000;
module_param(memory_hz, ulong, 0444);

static unsigned long *clock_of(struct device *dev)
{
    return strcmp(dev_name(dev), "dmc") ? &clock_hz : &memory_hz;
}

static int target(struct device *dev, unsigned long *hz, u32 flags)
{
    struct dev_pm_opp *point = devfreq_recommended_opp(dev, hz, flags);

    if (IS_ERR(point)) return PTR_ERR(point);
    dev_pm_opp_put(point);
    changes += clock_of(dev) == &clock_hz && clock_hz != *hz;
    *clock_of(dev) = *hz;
    return 0;
}

static int status(struct device *dev, struct devfreq_dev_status *out)
{
    out->total_time = 100;
    out->busy_time = load_percent;
    out->current_frequency = *clock_of(dev);
    return 0;
}

static struct devfreq_dev_profile profile = {
    .initial_freq = 306000000,
    .polling_ms = 20,
    .timer = DEVFREQ_TIMER_DELAYED,
    .target = target,
    .get_dev_status = status,
};

static struct devfreq *add(const char *name)
{
    struct platform_device *made =
        platform_device_register_simple(name, PLATFORM_DEVID_NONE, NULL, 0);
    struct devfreq_dev_profile *own = kmemdup(&profile, sizeof profile, GFP_KERNEL);
    size_t i;

    if (IS_ERR(made)) return ERR_CAST(made);
    for (i = 0; i < ARRAY_SIZE(levels_hz); i++) dev_pm_opp_add(&made->dev, levels_hz[i], 800000);
    return devfreq_add_device(&made->dev, own, DEVFREQ_GOV_SIMPLE_ONDEMAND, NULL);
}

static int __init gpu_init(void)
{
    struct devfreq *gpu = add("17000000.gpu"), *memory = add("dmc");

    if (IS_ERR(gpu) || IS_ERR(memory)) return -ENODEV;
    return PTR_ERR_OR_ZERO(devfreq_cooling_register(gpu));
}

module_init(gpu_init);
MODULE_DESCRIPTION("Two test devfreq devices");
MODULE_LICENSE("GPL");
