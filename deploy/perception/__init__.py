"""What one image shows: dishes, hands, food, pieces and geometry."""
