_base_ = "../baseline/updn_custom.py"

# The generator and the discriminator are smaller, as the backbone is.
model = dict(scheme=dict(type="GenB", generator_widths=[128, 256], discriminator_widths=[256, 128]))
