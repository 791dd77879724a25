# Draws what jobs.json lists, each as [path, width, height, seconds into the animation], and saves it as drawn-N.png.
extends SceneTree

func _init():
	var file = File.new()
	file.open("res://jobs.json", File.READ)
	var jobs = parse_json(file.get_as_text())
	for index in jobs.size():
		var job = jobs[index]
		var resource = load("res://" + job[0])
		var node
		if resource is PackedScene:
			node = resource.instance()
			node.position = Vector2(int(job[1]) / 2, int(job[2]) / 2)
		else:
			node = Sprite.new()
			node.centered = false
			if resource is SpriteFrames:
				resource = resource.get_frame("default", int(job[3] * resource.get_animation_speed("default")))
			node.texture = resource
			assert(resource.get_size() == Vector2(job[1], job[2]))

		var viewport = Viewport.new()
		viewport.transparent_bg = true  # first, or the buffer gets only two bits of alpha
		viewport.size = Vector2(job[1], job[2])
		viewport.usage = Viewport.USAGE_2D
		viewport.render_target_v_flip = true
		viewport.render_target_update_mode = Viewport.UPDATE_ALWAYS
		viewport.add_child(node)
		root.add_child(viewport)
		yield(self, "idle_frame")
		if node.has_node("AnimationPlayer"):
			var player = node.get_node("AnimationPlayer")
			assert(player.is_playing())
			player.playback_speed = 0
			player.seek(job[3], true)
		yield(self, "idle_frame")
		yield(VisualServer, "frame_post_draw")
		viewport.get_texture().get_data().save_png("res://drawn-%d.png" % index)
		viewport.queue_free()
	quit()
