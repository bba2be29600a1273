/* SPDX-License-Identifier: BSD-2-Clause */
/* Where a card or a NIC hangs in the tree of devices. Any PCI function will do. */
#include <linux/pci.h>

#include "stub.h"

/* mlx5's subfunctions are devices below their PCI function, with a number in "sfnum". */
static ssize_t sfnum_show(struct device *device, struct device_attribute *attribute, char *text)
{
	return sysfs_emit(text, "%u\n", device->id);
}
static DEVICE_ATTR_RO(sfnum);

static struct attribute *subfunction_attrs[] = { &dev_attr_sfnum.attr, NULL };
ATTRIBUTE_GROUPS(subfunction);

static void free_subfunction(struct device *device)
{
	kfree(device);
}

static struct device *add_subfunction(struct device *function, u32 number)
{
	struct device *device = kzalloc(sizeof(*device), GFP_KERNEL);

	if (!device)
		return ERR_PTR(-ENOMEM);
	device_initialize(device);
	device->parent = function;
	device->id = number;
	device->groups = subfunction_groups;
	device->release = free_subfunction;

	int err = dev_set_name(device, KBUILD_MODNAME ".sf.%u", number);

	if (!err)
		err = device_add(device);
	if (!err)
		return device;
	put_device(device);
	return ERR_PTR(err);
}

struct device *stub_parent_get(const char *name)
{
	u32 domain, bus, slot, function, number;

	if (strcmp(name, "-") == 0)
		return NULL;

	const int count = sscanf(name, "%x:%x:%x.%x/%u", &domain, &bus, &slot, &function, &number);

	if (count < 4)
		return ERR_PTR(-EINVAL);

	struct pci_dev *pci = pci_get_domain_bus_and_slot(domain, bus, PCI_DEVFN(slot, function));

	if (!pci)
		return ERR_PTR(-ENODEV);
	if (count == 4)
		return &pci->dev;

	struct device *subfunction = add_subfunction(&pci->dev, number);

	pci_dev_put(pci);
	return subfunction;
}

void stub_parent_put(struct device *parent)
{
	if (parent && !dev_is_pci(parent))
		device_del(parent);
	put_device(parent);
}
