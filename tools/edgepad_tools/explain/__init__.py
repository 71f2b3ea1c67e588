"""Why a model decides as it does: saliency maps, feature maps and spatial frequencies."""
